//! `reseat run`

use std::{collections::BTreeSet, sync::Arc, time::Duration};

use chrono::{DateTime, Utc};
use kube::Client;
use tokio::{sync::watch, time::timeout};
use tokio_util::sync::CancellationToken;

use crate::{
    api::{Mode, Phase, Policy, RunSpec, RunStatus},
    cli::{
        arguments::FileArgument,
        connection::{Connection, OperatorNamespace, Server},
        error::Error,
        input::policy_file,
        output::RunFormat,
        process::{self, LogFormat, cancel_on_signal, identity, start_logging},
    },
    engine::{Directives, Engine, Events, Interrupted, MoveSource, Pass, RunOwner, Sweep, log_sweep},
    executor::{Directive, RunEvent, RunIdentity, SweepScope, TaintSweep, clear_to_evict},
    import::PolicyScope,
    operator::{PauseState, watch_pause_switch},
    report::{self, Caps, Reason, RunState},
    timing::Timing,
};

const EXAMPLES: &str = "\
Examples:
  reseat run --policy policy.yaml
  reseat run --policy descheduler-values.yaml -o json | jq .status.totals
  reseat run --policy policy.yaml --approved-plan p3f9a1c07e2     Only if `reseat plan` still gives this plan

It obeys the policy's mode, suspend and windows, and ignores its triggers. It exits with 1 if the run fails or is cancelled.
After `reseat pause` it evicts nothing more, and exits with 0.";

/// How long the pause switch is tried before the command gives up.
const PAUSE_SWITCH_TIMEOUT: Duration = Duration::from_secs(30);

/// How long a sweep waits for a released pod that cannot be given back at once.
const SWEEP_TIMEOUT: Duration = Duration::from_secs(3);

/// Carry out a policy once, without the custom resources, as in a Job or a CronJob
#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Args {
    /// The policy: reseat's own, or anything that `reseat import` takes
    #[arg(long, value_name = "FILE")]
    policy: FileArgument,
    /// Evict only the pods of the plan with this id, or none if the plan has changed
    #[arg(long, value_name = "ID")]
    approved_plan: Option<String>,
    /// How to print the run; wide lists every move, json and yaml give a run object
    #[arg(long, short, value_name = "FORMAT", default_value = "table")]
    output: RunFormat,
    /// How to write the progress, which goes to stderr
    #[arg(long, value_name = "FORMAT", default_value = "text")]
    log_format: LogFormat,
    /// The namespace of a namespaced policy that names none [default: the context's]
    #[arg(long, short, value_name = "NAME")]
    namespace: Option<String>,
    #[command(flatten)]
    operator_namespace: OperatorNamespace,
    #[command(flatten)]
    connection: Connection,
}

/// A run without an API object, controlled by a policy file and by signals. It is never resumed, so its status is kept
/// only to be printed.
struct StandaloneRun {
    controls: Controls,
    suspended: bool,
    status: RunStatus,
}

/// What says at each step whether the run may go on.
#[derive(Clone)]
struct Controls {
    policy: Arc<Policy>,
    timing: Timing,
    interrupted: CancellationToken,
    /// One for the command's own namespace and, if that is another, one for the operator's.
    pause_switches: Vec<watch::Receiver<PauseState>>,
}

pub fn run(args: Args) -> Result<(), Error> {
    let file = policy_file::load(&args.policy)?;
    let timing = Timing::of(&file.spec)?;
    let tenant = match &file.scope {
        PolicyScope::Cluster => None,
        PolicyScope::Namespace(named) => Some(args.connection.namespace(named.as_deref(), args.namespace.as_deref())?),
    };
    let run_identity = RunIdentity {
        id: identity().into(),
        title: format!("`reseat run` with policy {}", file.name),
        namespaces: tenant.clone().map(|own| vec![own]),
        tenant,
        policy_name: Some(file.name.clone()),
        caps: Caps::NONE,
    };
    let server = Server::new(&args.connection)?;

    let (status, result) = process::runtime()?.block_on(async {
        let (policy, interrupted) = (Arc::new(file.spec.policy.clone()), cancel_on_signal()?);
        let mut standalone = StandaloneRun {
            controls: Controls {
                policy,
                timing,
                interrupted,
                pause_switches: Vec::new(),
            },
            suspended: file.spec.suspend,
            status: RunStatus::default(),
        };
        let result = standalone.execute(&server, &run_identity, &args).await;
        Ok::<_, Error>((standalone.status, result))
    })?;
    let complete = status.condition("Complete");
    let unsuccessful = Error::RunEnded {
        phase: status.phase,
        message: complete.map(|c| c.message.clone()).unwrap_or_default(),
    };
    let succeeded = status.phase == Phase::Succeeded;
    // Evictions are shown even if the run was interrupted after them.
    if result.is_ok() || status.totals.evicted > 0 {
        let spec = RunSpec {
            policy: Some(file.spec.policy),
            approved_plan: args.approved_plan,
            ..RunSpec::default()
        };
        args.output.print(
            &file.name,
            run_identity.tenant,
            spec,
            RunStatus {
                journal: None,
                ..status
            },
        )?;
    }
    result.and(if succeeded { Ok(()) } else { Err(unsuccessful) })
}

impl StandaloneRun {
    async fn execute(&mut self, server: &Server, run_identity: &RunIdentity, args: &Args) -> Result<(), Error> {
        let (mode, approved_plan) = (self.controls.policy.mode, args.approved_plan.as_deref());
        if mode == Mode::Approve && approved_plan.is_none() {
            return Err(Error::ApprovalNeeded);
        }
        if self.controls.policy.interception().is_some() {
            return Err(Error::InterceptionNeedsOperator);
        }
        if mode != Mode::DryRun && self.controls.policy.uses_nomination() {
            return Err(Error::NominationNeedsOperator);
        }
        // A policy that forbids evictions right now is not a failure, or a CronJob would report one.
        let closed = self
            .controls
            .timing
            .closed_reason(Utc::now())
            .filter(|_| mode != Mode::DryRun);
        let suspended = self
            .suspended
            .then(|| RunState::new(Reason::Succeeded, "the policy is suspended"));
        let idle = suspended.or(closed.map(|closed| RunState::new(Reason::WindowClosed, closed)));
        if let Some(state) = &idle {
            report::set_state(&mut self.status, state, Utc::now());
            // An earlier run that was killed may have left a pod released, which must not wait for the next window.
            if mode == Mode::DryRun || !self.controls.policy.uses_surge() {
                return Ok(());
            }
        }

        let client = server.client_without_retries()?;
        let listing = self
            .controls
            .interrupted
            .run_until_cancelled(server.watch_cluster(&client));
        let cluster = listing.await.ok_or(Interrupted::Leaving)??;
        let events = Events::start(client.clone(), &run_identity.id);
        // Logging starts only now, so that a cluster that cannot be read gives one line and not a warning for each kind.
        start_logging(args.log_format);
        cluster.log_gaps();
        let engine = Engine::new(client.clone(), cluster, events.clone(), None);
        if mode != Mode::DryRun {
            sweep(&engine, run_identity, Some(SweepScope::Unleased), None).await;
            if idle.is_some() {
                return Ok(());
            }
            let interrupted = self.controls.interrupted.clone();
            let watching = interrupted.run_until_cancelled(self.watch_pause_switches(&client, args));
            watching.await.ok_or(Interrupted::Leaving)??;
            if let Some(Directive::Stop(state)) = self.controls.pause_directive() {
                report::set_state(&mut self.status, &state, Utc::now());
                return Ok(());
            }
        }
        if mode == Mode::DryRun || approved_plan.is_some() {
            self.status = engine.preview(run_identity, self.controls.policy.clone(), self).await?;
        }
        if mode == Mode::DryRun {
            return Ok(());
        }
        if let Some((approved, found)) = approved_plan
            .zip(self.status.plan_id.as_deref())
            .filter(|(a, b)| a != b)
        {
            let message = format!("plan {approved:?} was approved, but the plan is now {found}");
            report::set_state(
                &mut self.status,
                &RunState::new(Reason::NotApproved, message),
                Utc::now(),
            );
            return Ok(());
        }

        let policy_name = run_identity.policy_name.as_deref().unwrap_or_default();
        let back_off = engine
            .policy_back_off(run_identity.tenant.as_deref(), policy_name)
            .await;
        sweep(&engine, run_identity, None, Some(TaintSweep::Unneeded)).await;
        let missing = engine.missing_for(&self.controls.policy, run_identity.into()).await;
        let missing = missing.map_err(Interrupted::Permissions)?;
        self.status.problems = missing.problems;
        if let Some(state) = missing.blocking {
            report::set_state(&mut self.status, &state, Utc::now());
            return Ok(());
        }
        if let Some(back_off) = back_off.filter(|back_off| back_off.until > Utc::now()) {
            let state = RunState::new(Reason::BackingOff, back_off.message(Utc::now()));
            report::set_state(&mut self.status, &state, Utc::now());
            return Ok(());
        }
        let mut status = std::mem::take(&mut self.status);
        clear_to_evict(&mut status, approved_plan.is_some(), Utc::now());
        // An operator may be at work too, so nothing is swept while the run lasts.
        let result = tokio::select! {
            result = engine.execute(run_identity, self.controls.policy.clone(), MoveSource::Plan, self, status, None) => result,
            never = engine.keep_converging(Sweep::default, drop) => match never {},
        };
        let own_pods = SweepScope::AfterRun(run_identity.id.clone());
        sweep(&engine, run_identity, Some(own_pods), Some(TaintSweep::Unneeded)).await;
        events.flush().await;
        Ok(result?)
    }

    /// Returns once each switch has been read, or has turned out to be forbidden. The command's own must be readable.
    async fn watch_pause_switches(&mut self, client: &Client, args: &Args) -> Result<(), Error> {
        let mut namespaces = BTreeSet::from([client.default_namespace().to_owned()]);
        namespaces.extend(args.operator_namespace.find(client).await?);
        for namespace in namespaces {
            let (sender, mut switch) = watch::channel(PauseState::default());
            tokio::spawn(watch_pause_switch(client.clone(), namespace.clone(), sender));
            let answered = switch.wait_for(|state| !matches!(state, PauseState::NotReadYet | PauseState::Unknown(_)));
            if timeout(PAUSE_SWITCH_TIMEOUT, answered).await.is_err()
                && let Some(cause) = switch.borrow().reason_to_wait()
            {
                return Err(Error::PauseUnknown(cause));
            }
            let state = switch.borrow().clone();
            match state {
                PauseState::Forbidden(cause) if namespace == client.default_namespace() => {
                    return Err(Error::PauseUnknown(cause));
                }
                // A tenant has no rights in the operator's namespace.
                PauseState::Forbidden(_) => tracing::warn!("a pause in namespace {namespace} will not stop this run"),
                _ => self.controls.pause_switches.push(switch),
            }
        }
        Ok(())
    }
}

impl Controls {
    fn directive(&self, now: DateTime<Utc>) -> Directive {
        if self.interrupted.is_cancelled() {
            Directive::Stop(RunState::new(Reason::Cancelled, "the process was asked to stop"))
        } else if self.timing.closed_reason(now).is_some() {
            Directive::Stop(RunState::new(Reason::WindowClosed, "the policy's window closed"))
        } else {
            self.pause_directive()
                .unwrap_or_else(|| Directive::Go(self.policy.clone()))
        }
    }

    /// `None` while every switch is known to be off. A pause ends the run, so that a Job does not hang until its deadline.
    fn pause_directive(&self) -> Option<Directive> {
        let mut wait = None;
        for switch in &self.pause_switches {
            match &*switch.borrow() {
                PauseState::On(message) => {
                    return Some(Directive::Stop(RunState::new(Reason::StoppedByPause, message)));
                }
                state => wait = wait.or(state.reason_to_wait()),
            }
        }
        wait.map(Directive::Wait)
    }
}

/// Removes what this run has left, or an earlier `reseat run` that was killed.
async fn sweep(engine: &Engine, run: &RunIdentity, pods: Option<SweepScope>, taints: Option<TaintSweep>) {
    let sweep = Sweep {
        pods,
        namespaces: run.namespaces.clone(),
        taints,
        ..Sweep::default()
    };
    let left = engine.converge(&sweep, SWEEP_TIMEOUT, |pass| {
        if let Pass::Pods(swept) = pass {
            log_sweep(&swept);
        }
    });
    for leftover in left.await.iter().flatten() {
        let step = leftover.describe_step();
        tracing::warn!(
            pod = leftover.pod.key(),
            step,
            "a move left this pod behind; run `reseat undo`"
        );
    }
}

impl RunOwner for StandaloneRun {
    fn directives(&self) -> Directives {
        let controls = self.controls.clone();
        Box::new(move |now| controls.directive(now))
    }

    async fn record(&mut self, status: &RunStatus) -> Result<(), Interrupted> {
        self.status.clone_from(status);
        Ok(())
    }

    /// The engine logs every event, and a single pass has no metrics.
    fn observe(&mut self, _: &RunEvent) {}
}
