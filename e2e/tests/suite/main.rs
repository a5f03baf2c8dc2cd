//! Every end-to-end test, in one binary so that it is linked once. A module holds one topic.

mod admission;
mod command_line;
mod controllers;
mod diagnosis;
mod differential;
mod faults;
mod gitops;
mod harness;
mod html;
mod install;
mod kstatus;
mod memory;
mod monitoring;
mod moves;
mod one_pass;
mod packaging;
mod pending;
mod protections;
mod scenes;
mod steering;
mod stopping;
mod strategies;
mod tenants;
mod two_operators;
mod unreadable;
mod usage;
