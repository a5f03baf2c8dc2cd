//! When upstream was run, and whether as a dry run: what its CronJob or Deployment and its flags say.

use chrono::TimeDelta;

use crate::{
    api::{GoDuration, Triggers},
    import::{
        fault::{Cause, Rejection, Warning},
        hint::{self, Hint},
        yaml::{Content, Node},
    },
    timing,
};

const INTERVAL: &str = "descheduling-interval";
const DRY_RUN: &str = "dry-run";
const POLICY_FILE: &str = "policy-config-file";

#[derive(Default)]
pub struct Launch {
    pub triggers: Triggers,
    pub time_zone: Option<String>,
    pub suspend: bool,
    pub dry_run: bool,
}

/// The settings of what runs upstream, from a manifest or from chart values.
#[derive(Default)]
pub struct Workload {
    pub schedule: Option<Node>,
    pub time_zone: Option<Node>,
    pub suspend: Option<Node>,
    pub replicas: Option<Node>,
    /// A parent chart's switch for this one.
    pub enabled: Option<Node>,
    /// Without their dashes; the last of a name wins. A flag without a value has a null.
    pub flags: Vec<(String, Node)>,
}

impl Launch {
    /// From the workload beside a policy's ConfigMap, if the file has one.
    pub fn of_workload(objects: &[&Node], warnings: &mut Vec<Warning>) -> Result<Self, Rejection> {
        let mut workloads = objects
            .iter()
            .filter_map(|object| Some((*object, upstream_flags(object)?)));
        let Some((object, flags)) = workloads.next() else {
            return Ok(Self::default());
        };
        warnings.extend(workloads.map(|(other, _)| {
            other
                .location
                .warn("left out: only the first workload's timing is imported")
        }));
        let field = |key: &str| object.at("spec")?.at(key).cloned();
        let (schedule, time_zone, suspend) = (field("schedule"), field("timeZone"), field("suspend"));
        Workload {
            schedule,
            time_zone,
            suspend,
            replicas: field("replicas"),
            enabled: None,
            flags,
        }
        .launch(warnings)
    }

    /// Takes the forms that a CronJob takes beyond plain cron lines.
    fn set_schedule(&mut self, node: &Node, warnings: &mut Vec<Warning>) -> Result<(), Rejection> {
        let written = node.scalar().unwrap_or_else(|| node.describe());
        let mut line = written.trim();
        if let Some((zone, rest)) = line
            .strip_prefix("CRON_TZ=")
            .or(line.strip_prefix("TZ="))
            .and_then(|rest| rest.split_once(' '))
        {
            self.set_time_zone(&Node::of_text(&node.location, zone))?;
            line = rest.trim();
        }
        if let Some(interval) = line.strip_prefix("@every ") {
            return self.set_interval(&Node::of_text(&node.location, interval.trim()), warnings);
        }
        let line = if line == "@midnight" { "@daily" } else { line };
        timing::cron(line).map_err(|error| node.refuse(error.into()))?;
        self.triggers.schedule = Some(line.to_owned());
        Ok(())
    }

    fn set_time_zone(&mut self, node: &Node) -> Result<(), Rejection> {
        self.time_zone = Some(node.scalar().unwrap_or_else(|| node.describe())).filter(|name| !name.is_empty());
        timing::zone(self.time_zone.as_deref())
            .map(drop)
            .map_err(|error| node.refuse(error.into()))
    }

    fn set_interval(&mut self, node: &Node, warnings: &mut Vec<Warning>) -> Result<(), Rejection> {
        let written = node.scalar().unwrap_or_else(|| node.describe());
        let interval = match written.as_str() {
            "0" => TimeDelta::zero(),
            _ => written
                .parse::<GoDuration>()
                .map_err(|error| node.refuse(Cause::Invalid(error.to_string())))?
                .get(),
        };
        // To upstream, zero means one pass, which leaves the timing to a CronJob.
        if interval.is_zero() {
            return Ok(());
        }
        let shortest = TimeDelta::minutes(1);
        if interval < shortest {
            warnings.push(
                node.location
                    .warn("raised to 1m, the shortest interval; triggers.nodeChanges reacts sooner"),
            );
        }
        if self.triggers.schedule.take().is_some() {
            warnings.push(
                node.location
                    .warn("with an interval upstream never exits, so the schedule is left out"),
            );
        }
        self.triggers.interval = Some(interval.max(shortest).into());
        Ok(())
    }
}

impl Workload {
    pub fn launch(self, warnings: &mut Vec<Warning>) -> Result<Launch, Rejection> {
        let mut launch = Launch::default();
        self.time_zone.iter().try_for_each(|zone| launch.set_time_zone(zone))?;
        self.schedule
            .iter()
            .try_for_each(|schedule| launch.set_schedule(schedule, warnings))?;
        launch.suspend = self.suspend.as_ref().map_or(Ok(false), switch)?
            || !self.enabled.as_ref().map_or(Ok(true), switch)?
            || self
                .replicas
                .and_then(|replicas| replicas.scalar())
                .is_some_and(|count| count == "0");

        let last = |name: &str| {
            self.flags
                .iter()
                .rfind(|(flag, _)| flag.eq_ignore_ascii_case(name))
                .map(|(_, value)| value)
        };
        launch.dry_run = last(DRY_RUN).map_or(Ok(false), switch)?;
        last(INTERVAL).map_or(Ok(()), |interval| launch.set_interval(interval, warnings))?;
        for (flag, value) in &self.flags {
            match hint::nearest(flag.trim_start_matches('-'), [DRY_RUN, INTERVAL, POLICY_FILE]) {
                Some(known) if known.eq_ignore_ascii_case(flag) => {}
                Some(meant) => return Err(value.refuse(Cause::UnknownKey(Hint::Spelling(meant.to_owned())))),
                None => warnings.push(
                    value
                        .location
                        .warn(format!("left out: --{flag} has no equivalent in a policy")),
                ),
            }
        }
        Ok(launch)
    }
}

/// A boolean as Go's flags read it. A flag without a value is on.
fn switch(node: &Node) -> Result<bool, Rejection> {
    match node.scalar().map(|text| text.to_ascii_lowercase()).as_deref() {
        Some("true" | "t" | "1" | "") => Ok(true),
        Some("false" | "f" | "0") => Ok(false),
        None if node.is_null() => Ok(true),
        _ => Err(node.refuse(Cause::Invalid(format!(
            "must be true or false, not {}",
            node.describe()
        )))),
    }
}

/// The flags of a workload's container that reads a descheduler policy.
fn upstream_flags(workload: &Node) -> Option<Vec<(String, Node)>> {
    let containers = workload
        .at("spec.jobTemplate")
        .unwrap_or(workload)
        .items_at("spec.template.spec.containers");
    containers
        .iter()
        .map(flags_of)
        .find(|flags| flags.iter().any(|(flag, _)| flag == POLICY_FILE))
}

fn flags_of(container: &Node) -> Vec<(String, Node)> {
    let mut flags: Vec<(String, Node)> = Vec::new();
    for argument in container.items_at("command").iter().chain(container.items_at("args")) {
        let text = argument.scalar().unwrap_or_default();
        // A shell's command line holds several.
        for word in text.split_whitespace() {
            let value = |text| Node::of_text(&argument.location, text);
            match (
                word.starts_with('-').then(|| word.trim_start_matches('-')),
                flags.last_mut(),
            ) {
                (Some(flag), _) => flags.push(match flag.split_once('=') {
                    Some((name, text)) => (name.to_owned(), value(text)),
                    None => (flag.to_owned(), Node::new(&argument.location, Content::Null)),
                }),
                // A boolean flag takes no value from the next word.
                (None, Some((name, unset))) if unset.is_null() && name != DRY_RUN => *unset = value(word),
                (None, _) => {}
            }
        }
    }
    flags
}
