//! Reads the real usage that a policy goes by.

use std::{
    collections::BTreeMap,
    sync::{Arc, Mutex, MutexGuard, PoisonError, Weak},
    time::{Duration, Instant},
};

use hashbrown::HashMap;
use kube::Client;
use tokio::time::timeout;

use super::{Collection, ListError, list, prices, prometheus};
use crate::{
    api::{MetricsUtilization, Policy, PricesFrom, PrometheusQuery, Report, UsageNeed, UsageSource},
    cluster::{AVERAGE_TIME_CONSTANT, PriceList, Sample, Sym, Usage, wire::Metrics},
};

const SAMPLE_EVERY: Duration = Duration::from_secs(30);
/// Sampling goes on this long after the last run that asked, so that a daily policy finds averages too.
const SAMPLE_FOR: Duration = Duration::from_secs(25 * 3600);
const PROBE_TIMEOUT: Duration = Duration::from_secs(2);
const PROBE_MAX_AGE: Duration = Duration::from_secs(5);
/// A policy that works without the nodes' figures waits this long for them.
const OPTIONAL_TIMEOUT: Duration = Duration::from_secs(5);
/// Peaks and prices are costly to ask for, and change slowly.
const SLOW_FIGURES_MAX_AGE: Duration = Duration::from_secs(600);

/// Each answer, with when it came.
type Answers<Question, Answer> = Arc<Mutex<BTreeMap<Question, (Instant, Answer)>>>;

/// When `metrics.k8s.io` was asked whether it works, and why it does not.
type Probe = (Instant, Option<String>);

#[derive(Clone)]
pub struct UsageReader {
    client: Client,
    smoothing: Arc<Mutex<Smoothing>>,
    last_probe: Arc<tokio::sync::Mutex<Option<Probe>>>,
    peaks: Answers<PrometheusQuery, HashMap<Sym, f64>>,
    prices: Answers<PricesFrom, Arc<PriceList>>,
}

#[derive(Default)]
struct Smoothing {
    averages: HashMap<Sym, Sample>,
    /// Set while the sampler runs.
    last_wanted: Option<Instant>,
}

impl UsageReader {
    pub fn new(client: Client) -> Self {
        Self {
            client,
            smoothing: Arc::default(),
            last_probe: Arc::default(),
            peaks: Arc::default(),
            prices: Arc::default(),
        }
    }

    /// The figures that the policy's strategies and reports need. A source that fails is noted in the result, for the plan to report.
    pub async fn read(&self, policy: &Policy, namespace: Option<&str>) -> Usage {
        let wants_pods = policy.reports.contains(&Report::Overcommit)
            || balances_by_metrics_api(policy)
            || (policy.usage_need() != UsageNeed::None
                && policy.strategies.iter().any(|entry| entry.strategy.searches_layout()));
        let mut usage = Usage::default();
        if wants_pods {
            usage = self.metrics(namespace).await;
        } else if policy.usage_need() != UsageNeed::None {
            let listing = gather(
                &self.client,
                Collection::node_metrics(),
                Metrics::record_node,
                &mut usage,
            );
            // A node without figures is not hot.
            let _ = timeout(OPTIONAL_TIMEOUT, listing).await;
        }
        self.run_queries(policy, namespace, &mut usage).await;
        for query in peak_queries(policy, namespace) {
            let peaks = remembered(&self.peaks, query, prometheus::workload_peaks(&self.client, query));
            usage.queries.insert(query.key(), peaks.await);
        }
        usage.prices = self.prices(policy, namespace).await;
        if policy.launches_nodes() && namespace.is_none() {
            let groups = timeout(OPTIONAL_TIMEOUT, prices::node_groups(&self.client)).await;
            usage.node_groups = groups.ok().flatten().unwrap_or_default();
        }
        usage
    }

    async fn prices(&self, policy: &Policy, namespace: Option<&str>) -> Option<Result<Arc<PriceList>, String>> {
        let from = policy.prices_from.as_ref().filter(|_| namespace.is_none())?;
        let reading = async { prices::price_list(&self.client, from).await.map(Arc::new) };
        Some(remembered(&self.prices, from, reading).await)
    }

    /// None if the policy names a source that fails or is slow.
    pub async fn only_prices(&self, policy: &Policy) -> Option<Usage> {
        let prices = timeout(OPTIONAL_TIMEOUT, self.prices(policy, None)).await.ok()?;
        (!matches!(prices, Some(Err(_)))).then(|| Usage {
            prices,
            ..Usage::default()
        })
    }

    /// The figures of the nodes and of one namespace's pods, or none if they are slow to come.
    pub async fn optional_metrics(&self, namespace: &str) -> Usage {
        timeout(OPTIONAL_TIMEOUT, self.metrics(Some(namespace)))
            .await
            .unwrap_or_default()
    }

    /// Which sources of the policy's strategies cannot be read. One that is merely slow counts as working.
    pub async fn failures(&self, policy: &Policy, namespace: Option<&str>) -> Usage {
        let mut usage = Usage::default();
        if balances_by_metrics_api(policy) {
            usage.failure = self.probe_metrics_api().await;
        }
        let _ = timeout(PROBE_TIMEOUT, self.run_queries(policy, namespace, &mut usage)).await;
        usage.prices = timeout(PROBE_TIMEOUT, self.prices(policy, namespace))
            .await
            .ok()
            .flatten();
        for query in peak_queries(policy, namespace) {
            // The query itself is too costly for a probe.
            let trivial = PrometheusQuery {
                query: "vector(1)".to_owned(),
                ..query.clone()
            };
            if let Ok(Err(error)) = timeout(PROBE_TIMEOUT, prometheus::node_shares(&self.client, &trivial)).await {
                usage.queries.insert(query.key(), Err(error.to_string()));
            }
        }
        usage
    }

    /// All policies share one request, so that many of them cost no more than one.
    async fn probe_metrics_api(&self) -> Option<String> {
        let mut last = self.last_probe.lock().await;
        if last.as_ref().is_none_or(|(at, _)| at.elapsed() > PROBE_MAX_AGE) {
            let mut discarded = Usage::default();
            let listing = gather(
                &self.client,
                Collection::node_metrics(),
                Metrics::record_node,
                &mut discarded,
            );
            let failure = timeout(PROBE_TIMEOUT, listing).await.ok().and_then(Result::err);
            *last = Some((Instant::now(), failure.map(|error| error.to_string())));
        }
        last.as_ref().and_then(|(_, failure)| failure.clone())
    }

    async fn run_queries(&self, policy: &Policy, namespace: Option<&str>, usage: &mut Usage) {
        // A namespaced policy never points the operator at an address, whatever its schema lets through.
        let queries = sources(policy).filter_map(|wanted| wanted.prometheus.as_ref());
        for query in Vec::from_iter(queries.filter(|_| namespace.is_none())) {
            let shares = prometheus::node_shares(&self.client, query)
                .await
                .map_err(|error| error.to_string());
            usage.queries.insert(query.key(), shares);
        }
    }

    /// The figures of `metrics.k8s.io`, for all nodes and for the pods of one namespace or of all.
    pub async fn metrics(&self, namespace: Option<&str>) -> Usage {
        let mut usage = Usage::default();
        // Pods are listed first: the planner takes a replacement that is listed to be in its node's figure too.
        let pods = gather(
            &self.client,
            Collection::pod_metrics(namespace),
            Metrics::record_pod,
            &mut usage,
        )
        .await;
        let nodes = gather(
            &self.client,
            Collection::node_metrics(),
            Metrics::record_node,
            &mut usage,
        )
        .await;
        if let Err(error) = nodes {
            return Usage {
                failure: Some(error.to_string()),
                ..Usage::default()
            };
        }
        if let Err(error) = pods {
            usage.pods.clear();
            usage.pods_failure = Some(error.to_string());
        }
        let mut smoothing = lock(&self.smoothing);
        smoothing.absorb(&usage.nodes);
        usage.averages = smoothing.averages.clone();
        if smoothing.last_wanted.replace(Instant::now()).is_none() {
            tokio::spawn(keep_sampling(self.client.clone(), Arc::downgrade(&self.smoothing)));
        }
        usage
    }
}

async fn remembered<Question: Ord + Clone, Answer: Clone>(
    known: &Answers<Question, Answer>,
    question: &Question,
    ask: impl Future<Output = Result<Answer, prometheus::QueryError>>,
) -> Result<Answer, String> {
    lock(known).retain(|_, (at, _)| at.elapsed() < SLOW_FIGURES_MAX_AGE);
    if let Some((_, answer)) = lock(known).get(question) {
        return Ok(answer.clone());
    }
    let answer = ask.await.map_err(|error| error.to_string())?;
    lock(known).insert(question.clone(), (Instant::now(), answer.clone()));
    Ok(answer)
}

fn sources(policy: &Policy) -> impl Iterator<Item = &MetricsUtilization> {
    (policy.strategies.iter()).filter_map(|entry| entry.strategy.usage_source())
}

/// A namespaced policy has none, whatever its schema lets through.
fn peak_queries<'p>(policy: &'p Policy, namespace: Option<&str>) -> Vec<&'p PrometheusQuery> {
    let entries = policy.strategies.iter().filter(|_| namespace.is_none());
    entries
        .flat_map(|entry| entry.strategy.peak_queries())
        .flatten()
        .collect()
}

fn balances_by_metrics_api(policy: &Policy) -> bool {
    sources(policy).any(|wanted| wanted.source == UsageSource::KubernetesMetrics)
}

async fn gather(
    client: &Client,
    collection: Collection,
    record: fn(Metrics, &mut Usage),
    usage: &mut Usage,
) -> Result<(), ListError> {
    let take = |page: Vec<Metrics>| page.into_iter().for_each(|metrics| record(metrics, usage));
    list(client, collection, std::convert::identity, take).await.map(drop)
}

async fn keep_sampling(client: Client, smoothing: Weak<Mutex<Smoothing>>) {
    loop {
        tokio::time::sleep(SAMPLE_EVERY).await;
        let mut usage = Usage::default();
        let listed = gather(&client, Collection::node_metrics(), Metrics::record_node, &mut usage).await;
        let Some(smoothing) = smoothing.upgrade() else { return };
        let mut smoothing = lock(&smoothing);
        if smoothing.last_wanted.is_none_or(|wanted| wanted.elapsed() > SAMPLE_FOR) {
            *smoothing = Smoothing::default();
            return;
        }
        match listed {
            Ok(()) => smoothing.absorb(&usage.nodes),
            Err(error) => tracing::debug!(%error, "a sample of node usage was missed"),
        }
    }
}

fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

impl Smoothing {
    /// Weighs each sample by the time since the one before, so that an outage cannot freeze old figures into the average.
    fn absorb(&mut self, samples: &HashMap<Sym, Sample>) {
        let blend = |(node, sample): (&Sym, &Sample)| {
            let blended = self.averages.get(node).and_then(|average| {
                let elapsed = (sample.taken? - average.taken?).as_seconds_f64().max(0.0);
                let weight = 1.0 - (-elapsed / AVERAGE_TIME_CONSTANT.as_seconds_f64()).exp();
                let mix = |old: i64, new: i64| (old as f64 + (new as f64 - old as f64) * weight).round() as i64;
                Some(Sample {
                    cpu: mix(average.cpu, sample.cpu),
                    memory: mix(average.memory, sample.memory),
                    ..*sample
                })
            });
            (node.clone(), blended.unwrap_or(*sample))
        };
        self.averages = samples.iter().map(blend).collect();
    }
}

#[cfg(test)]
mod tests {
    use chrono::DateTime;

    use super::*;

    fn average_after(samples: &[(i64, i64)]) -> i64 {
        let (mut smoothing, node) = (Smoothing::default(), Sym::from("n1"));
        for &(second, cpu) in samples {
            let sample = Sample {
                cpu,
                memory: 0,
                taken: DateTime::from_timestamp(second, 0),
            };
            smoothing.absorb(&HashMap::from_iter([(node.clone(), sample)]));
        }
        smoothing.averages[&node].cpu
    }

    #[test]
    fn a_spike_barely_moves_the_average() {
        assert_eq!(average_after(&[(0, 1000), (30, 1000), (60, 3000)]), 1442);
    }

    #[test]
    fn figures_from_before_an_outage_are_forgotten() {
        assert_eq!(average_after(&[(0, 1000), (3600, 3000)]), 3000);
    }
}
