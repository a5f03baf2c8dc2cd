//! The evictions that this process has been asked about lately, and its answer to each review.

use std::{collections::BTreeSet, sync::Arc};

use chrono::{DateTime, TimeDelta, Utc};
use hashbrown::{HashMap, HashSet};

use super::request::{Admission, Request, RequestGroup};
use crate::{
    api::{AdmitReason, GoDuration},
    cluster::{Cluster, Node, Pod, Workload},
    executor::{PodRef, RequesterId},
    plan::{EvictionCase, InterceptionLimits, Interceptor, Treatment},
    report,
};

/// Past either limit, further pods' evictions are admitted unrecorded. The second keeps a tenant from using up the first.
pub const MAX_REQUESTS: usize = 10_000;
pub const MAX_REQUESTS_PER_NAMESPACE: usize = 2_500;
/// How long a request is kept once it is neither held nor asked for. Callers retry every 5 to 30 seconds.
const RETENTION: TimeDelta = TimeDelta::minutes(2);
/// How long a pod whose eviction was admitted counts as gone although the cache still shows it.
const LEAVING_FOR: TimeDelta = TimeDelta::seconds(15);
/// The API server may call several replicas, or one several times, about the same eviction.
const SAME_EVICTION: TimeDelta = TimeDelta::seconds(3);
const USER_BYTES: usize = 200;

/// What the API server says of one eviction.
pub struct Review<'a> {
    pub namespace: &'a str,
    pub name: &'a str,
    /// The UID that the eviction has as a precondition.
    pub uid: Option<&'a str>,
    pub user: &'a str,
    pub grace_seconds: Option<u32>,
}

pub struct ReviewContext<'a> {
    pub cluster: &'a Cluster,
    pub interceptors: &'a [Arc<Interceptor>],
    pub limits: InterceptionLimits<'a>,
    pub is_paused: bool,
    pub now: DateTime<Utc>,
}

#[derive(Clone, Debug, PartialEq, strum::IntoStaticStr, strum::VariantNames)]
pub enum ReviewAnswer {
    /// The eviction is refused with 429, and this message.
    Held(String),
    Admitted,
    /// It is refused with 404, since the pod that the caller means has gone, and another has its name.
    Replaced,
    /// No policy covers the pod, or the review is not about a real eviction by someone else.
    Ignored,
    /// It is admitted because there are too many requests.
    Overflow,
}

#[derive(Default)]
pub struct EvictionRequests {
    /// By the pod's UID.
    entries: HashMap<String, Entry>,
    /// The runs that take no more requests.
    full_runs: HashSet<RequesterId>,
}

struct Entry {
    request: Request,
    group: RequestGroup,
    last_asked_at: DateTime<Utc>,
    /// Whether the last review was answered with a 429.
    was_refused: bool,
    /// When its caller first asked after the pod had gone.
    asked_in_vain_at: Option<DateTime<Utc>>,
    /// The run that has taken it.
    run: Option<RequesterId>,
}

impl Entry {
    fn is_held(&self) -> bool {
        self.request.admission.is_none()
    }

    fn is_leaving(&self, now: DateTime<Utc>) -> bool {
        !self.is_held() && now - self.last_asked_at < LEAVING_FOR
    }
}

/// For the webhook.
impl EvictionRequests {
    pub fn review(&mut self, review: &Review<'_>, context: &ReviewContext<'_>) -> ReviewAnswer {
        let (cluster, now) = (context.cluster, context.now);
        let found = cluster.pod(&review.namespace.into(), review.name);
        let is_known = found.is_some_and(|pod| self.entry_of(pod).is_some());
        let is_drained = |pod: &Pod| cluster.node_of(pod).is_some_and(Node::is_closed_for_drain);
        if !is_known && self.is_retry_for_former_pod(review, now) && found.is_some_and(|pod| !is_drained(pod)) {
            return ReviewAnswer::Replaced;
        }
        let Some(pod) = found.filter(|pod| review.uid.is_none_or(|uid| *uid == *pod.uid)) else {
            return ReviewAnswer::Ignored;
        };
        let interceptors = context.interceptors.iter().map(|interceptor| &**interceptor);
        let Some(interceptor) = context.limits.choose(interceptors, cluster, pod) else {
            return ReviewAnswer::Ignored;
        };
        let known = self.entries.remove(&*pod.uid);
        if known.is_none() && self.is_full(pod) {
            return ReviewAnswer::Overflow;
        }
        let mut entry = match known {
            Some(known) if known.is_held() || known.request.is_admitted_for_good() => known,
            // Its run has admitted it since, or the API server has refused it. What was true then may no longer be.
            Some(known) => {
                let mut anew = self.new_entry(review, context, interceptor, pod);
                if known.was_refused {
                    anew.request.deadline = known.request.deadline;
                }
                let admission = self.decide(&anew.request, context, interceptor, pod).err();
                match admission.as_ref().map(|new| new.reason) == known.request.admission.as_ref().map(|old| old.reason)
                {
                    true => known,
                    false => {
                        anew.request.admission = admission;
                        anew
                    }
                }
            }
            None => self.new_entry(review, context, interceptor, pod),
        };
        let request = &mut entry.request;
        request.deadline = (request.deadline).min(request.asked_at + interceptor.max_delay(&context.limits));
        request.heed_node_deadline(cluster, pod, now);
        let mut answer = ReviewAnswer::Admitted;
        if request.admission.is_none() {
            match self.decide(request, context, interceptor, pod) {
                Ok(awaited) => {
                    answer = ReviewAnswer::Held(describe_wait(interceptor, &awaited, request.deadline - now))
                }
                Err(admission) => request.admission = Some(admission),
            }
        }
        (entry.last_asked_at, entry.was_refused) = (now, entry.is_held());
        self.entries.insert(pod.uid.to_string(), entry);
        answer
    }

    /// `kubectl drain` and the cluster autoscaler ask by name alone. Once reseat has evicted a StatefulSet's pod for them,
    /// their next try would evict its replacement.
    fn is_retry_for_former_pod(&mut self, review: &Review<'_>, now: DateTime<Utc>) -> bool {
        let is_former = |entry: &&mut Entry| {
            let Request { pod, user, .. } = &entry.request;
            entry.was_refused && pod.name == review.name && pod.namespace == review.namespace && user == review.user
        };
        let former = self.entries.values_mut().filter(is_former);
        let retries = former.map(|entry| now - *entry.asked_in_vain_at.get_or_insert(now));
        retries.min().is_some_and(|since| since < SAME_EVICTION) && review.uid.is_none()
    }

    fn is_full(&self, pod: &Pod) -> bool {
        let neighbours = || (self.entries.values()).filter(|entry| entry.request.pod.namespace == pod.namespace);
        self.entries.len() >= MAX_REQUESTS
            || (self.entries.len() >= MAX_REQUESTS_PER_NAMESPACE && neighbours().count() >= MAX_REQUESTS_PER_NAMESPACE)
    }

    fn new_entry(&self, review: &Review<'_>, context: &ReviewContext<'_>, by: &Interceptor, pod: &Arc<Pod>) -> Entry {
        let (cluster, now) = (context.cluster, context.now);
        let drained = cluster.node_of(pod).filter(|node| node.is_closed_for_drain());
        let group = RequestGroup {
            policy: by.name.clone(),
            node: drained.map(|node| node.name.clone()),
        };
        let mut deadline = now + by.max_delay(&context.limits);
        // A tenant's limit is for the whole drain, or its new pods on the node could hold that up for ever.
        if by.is_of_tenant() && group.node.is_some() {
            let of_drain = (self.entries.values())
                .filter(|other| other.group.node == group.node && other.group.policy.0 == group.policy.0);
            let limit = context.limits.max_tenant_delay;
            deadline = of_drain.fold(deadline, |earliest, other| earliest.min(other.request.asked_at + limit));
        }
        let was_asked_for = |other: &Pod| {
            self.entry_of(other)
                .is_some_and(|it| it.is_held() || it.is_leaving(now))
        };
        let request = Request {
            pod: PodRef::of(pod),
            workload: cluster.workload_of(pod),
            user: report::clip(review.user, USER_BYTES),
            grace_seconds: review.grace_seconds,
            asked_at: now,
            deadline,
            is_last_replica: case(context, pod, now, &was_asked_for).would_go_down(),
            admission: None,
        };
        Entry {
            request,
            group,
            last_asked_at: now,
            was_refused: false,
            asked_in_vain_at: None,
            run: None,
        }
    }

    fn entry_of(&self, pod: &Pod) -> Option<&Entry> {
        self.entries.get(&*pod.uid)
    }

    /// What the eviction waits for, or why it is admitted.
    fn decide(
        &self,
        request: &Request,
        context: &ReviewContext<'_>,
        interceptor: &Interceptor,
        pod: &Arc<Pod>,
    ) -> Result<String, Admission> {
        let (cluster, now) = (context.cluster, context.now);
        let is_leaving = |other: &Pod| self.entry_of(other).is_some_and(|entry| entry.is_leaving(now));
        let case = case(context, pod, request.asked_at, &is_leaving);
        let admit = |reason, message: String| {
            Err(Admission {
                reason,
                message,
                causes_downtime: case.would_go_down(),
            })
        };
        // A run evicts held pods by itself, and only the one that decides can keep two from going together.
        let is_left_to_run = || {
            let mut pods = request.workload.iter().flat_map(|workload| cluster.pods_of(workload));
            request.asked_at < now
                || pods.any(|other| other.is_active() && self.entry_of(other).is_some_and(Entry::is_held))
        };
        let awaited = match case.treatment(interceptor) {
            Treatment::Admit(reason, message) => return admit(reason, message),
            Treatment::EvictFirst(cause) if !is_left_to_run() => return admit(AdmitReason::WorkloadCanSpare, cause),
            Treatment::EvictFirst(_) => "its turn, since its workload loses one pod at a time".to_owned(),
            Treatment::Surge => "its replacement to start".to_owned(),
            Treatment::Wait(awaited) => awaited,
        };
        match () {
            () if interceptor.is_dry_run() => admit(AdmitReason::DryRun, format!("it would have waited for {awaited}")),
            () if context.is_paused => admit(AdmitReason::Paused, "reseat is paused".to_owned()),
            () if now >= request.deadline => admit(AdmitReason::DeadlineReached, describe_timeout(&awaited)),
            () => Ok(awaited),
        }
    }

    /// For a standby, once the leader has answered for the pod.
    pub fn forget(&mut self, namespace: &str, name: &str) {
        (self.entries).retain(|_, entry| entry.request.pod.namespace != namespace || entry.request.pod.name != name);
    }

    pub fn held(&self, cluster: &Cluster) -> usize {
        let held = self.entries.values().filter(|entry| entry.is_held());
        held.filter(|entry| entry.request.pod.find_running(cluster).is_some())
            .count()
    }
}

/// For whoever creates the runs.
impl EvictionRequests {
    /// Forgets old requests. A node's cordon may reach the cache just after its pods' evictions, so that is read again.
    pub fn refresh(&mut self, cluster: &Cluster, now: DateTime<Utc>) {
        self.entries.retain(|_, entry| {
            let pod = entry.request.pod.find_running(cluster);
            let node = pod.and_then(|pod| cluster.node_of(pod));
            if let (None, Some(node)) = (&entry.run, node.filter(|node| Node::is_closed_for_drain(node))) {
                entry.group.node = Some(node.name.clone());
            }
            let held_until = (entry.is_held() && pod.is_some()).then_some(entry.request.deadline);
            now - entry.last_asked_at.max(held_until.unwrap_or_default()) < RETENTION
        });
    }

    /// The groups that have requests which no run has taken.
    pub fn untaken_groups(&self) -> BTreeSet<RequestGroup> {
        let untaken = self.entries.values().filter(|entry| entry.run.is_none());
        untaken.map(|entry| entry.group.clone()).collect()
    }

    pub fn is_run_full(&self, run: &str) -> bool {
        self.full_runs.contains(run)
    }

    /// For a group whose run cannot be created or cannot start, so that nothing would come of holding its evictions.
    pub fn admit_untaken(&mut self, group: &RequestGroup, reason: AdmitReason, message: &str) {
        for entry in (self.entries.values_mut()).filter(|entry| entry.run.is_none() && entry.group == *group) {
            entry.run = Some(RequesterId::default());
            entry.request.admission.get_or_insert_with(|| Admission {
                reason,
                message: message.to_owned(),
                causes_downtime: false,
            });
        }
    }

    /// Call it when a run is no longer stepped. Whatever it still held goes to the next run, or to itself once resumed.
    pub fn detach(&mut self, run: &RequesterId, cluster: &Cluster) {
        self.full_runs.remove(run);
        for entry in self.entries.values_mut().filter(|entry| entry.is_held()) {
            let is_open = || entry.request.pod.find_running(cluster).is_some();
            entry.run.take_if(|own| own == run && is_open());
        }
    }
}

/// For the runs.
impl EvictionRequests {
    /// The run's requests, with up to `room` more of its group.
    pub(super) fn take(&mut self, run: &RequesterId, group: &RequestGroup, room: usize) -> Vec<Request> {
        let mut untaken: Vec<&mut Entry> = (self.entries.values_mut())
            .filter(|entry| entry.run.is_none() && entry.group == *group)
            .collect();
        if untaken.len() > room {
            self.full_runs.insert(run.clone());
        }
        untaken.sort_unstable_by(|a, b| order(&a.request).cmp(&order(&b.request)));
        untaken
            .into_iter()
            .take(room)
            .for_each(|entry| entry.run = Some(run.clone()));
        let own = self.entries.values().filter(|entry| entry.run.as_ref() == Some(run));
        let mut own: Vec<Request> = own.map(|entry| entry.request.clone()).collect();
        own.sort_unstable_by(|a, b| order(a).cmp(&order(b)));
        own
    }

    /// Takes over what a run has stored or decided. An eviction that the webhook has admitted stays so.
    pub(super) fn update(&mut self, run: &RequesterId, group: &RequestGroup, request: &Request, now: DateTime<Utc>) {
        let entry = self.entries.entry_ref(&request.pod.uid).or_insert_with(|| Entry {
            request: request.clone(),
            group: group.clone(),
            last_asked_at: now,
            was_refused: request.admission.is_none(),
            asked_in_vain_at: None,
            run: None,
        });
        let known = &mut entry.request;
        (known.asked_at, known.deadline) = (
            known.asked_at.min(request.asked_at),
            known.deadline.min(request.deadline),
        );
        if known.admission.is_none() && request.admission.is_some() {
            (known.admission, entry.last_asked_at) = (request.admission.clone(), now);
        }
        entry.run.get_or_insert_with(|| run.clone());
    }

    pub(super) fn withdraw(&mut self, run: &RequesterId, uid: &str) {
        if self
            .entries
            .get(uid)
            .is_some_and(|entry| entry.run.as_ref() == Some(run))
        {
            self.entries.remove(uid);
        }
    }

    /// The UIDs of these workloads' pods whose eviction was admitted a moment ago.
    pub(super) fn leaving(&self, workloads: &HashSet<&Workload>, now: DateTime<Utc>) -> HashSet<String> {
        let leaving = self.entries.values().filter(|entry| entry.is_leaving(now));
        let related = leaving.filter(|entry| entry.request.workload.as_ref().is_some_and(|it| workloads.contains(it)));
        related.map(|entry| entry.request.pod.uid.clone()).collect()
    }
}

fn order(request: &Request) -> (DateTime<Utc>, &str) {
    (request.asked_at, &request.pod.uid)
}

fn case<'a>(
    context: &ReviewContext<'a>,
    pod: &'a Arc<Pod>,
    asked_at: DateTime<Utc>,
    is_leaving: &'a dyn Fn(&Pod) -> bool,
) -> EvictionCase<'a> {
    EvictionCase {
        cluster: context.cluster,
        pod,
        now: context.now,
        waited: context.now - asked_at,
        is_leaving,
        must_make_way: false,
    }
}

/// `kubectl drain` prints it.
fn describe_wait(interceptor: &Interceptor, awaited: &str, left: TimeDelta) -> String {
    let (policy, left) = (&interceptor.name.1, TimeDelta::seconds(left.num_seconds().max(1)));
    format!(
        "reseat's policy {policy} holds this eviction, waiting for {awaited}; it is admitted in {} at the latest",
        GoDuration::from(left)
    )
}

pub(super) fn describe_timeout(awaited: &str) -> String {
    format!("the time was up while it waited for {awaited}")
}
