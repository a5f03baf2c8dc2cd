//! Reads node prices and sizes from the series of OpenCost or Karpenter, and the cluster autoscaler's node groups.

use k8s_openapi::api::core::v1::ConfigMap;
use kube::{Api, Client};
use serde::Deserialize;

use super::prometheus::{QueryError, SeriesLabels, values};
use crate::{
    api::{PriceSource, PricesFrom},
    cluster::{NodeGroup, Offer, Offering, PriceList},
};

const OPENCOST_PRICE: &str = "node_total_hourly_cost";
const KARPENTER_PREFIX: &str = "karpenter_cloudprovider_instance_type_";
const BY_OFFERING: &str = "instance_type, capacity_type, zone";

pub async fn price_list(cluster: &Client, from: &PricesFrom) -> Result<PriceList, QueryError> {
    // Several replicas publish the same series.
    let read = async |name: &str, labels: &str| {
        let query = from.query(format!("max by ({labels}) ({name}{{{}}})", from.matchers));
        values(cluster, &query).await
    };
    let positive = |series: Vec<(SeriesLabels, f64)>| series.into_iter().filter(|(_, value)| *value > 0.0);
    let mut list = PriceList::default();
    let price_series = match from.source {
        PriceSource::OpenCost => {
            let prices = positive(read(OPENCOST_PRICE, "node").await?);
            list.nodes = prices
                .filter_map(|(labels, price)| Some((labels.node?, price)))
                .collect();
            OPENCOST_PRICE.to_owned()
        }
        PriceSource::Karpenter => {
            let name = |suffix: &str| format!("{KARPENTER_PREFIX}{suffix}");
            for (labels, price) in positive(read(&name("offering_price_estimate"), BY_OFFERING).await?) {
                let is_available = true;
                (list.offerings).extend(offering(labels).map(|offering| (offering, Offer { price, is_available })));
            }
            for (labels, value) in read(&name("offering_available"), BY_OFFERING).await? {
                if let Some(offer) = offering(labels).and_then(|offering| list.offerings.get_mut(&offering)) {
                    offer.is_available = value > 0.0;
                }
            }
            for (labels, cores) in positive(read(&name("cpu_cores"), "instance_type").await?) {
                list.sizes.extend(labels.instance_type.map(|name| (name, (cores, 0.0))));
            }
            for (labels, bytes) in positive(read(&name("memory_bytes"), "instance_type").await?) {
                if let Some((_, memory)) = labels.instance_type.and_then(|name| list.sizes.get_mut(&name)) {
                    *memory = bytes;
                }
            }
            name("offering_price_estimate")
        }
    };
    if list.nodes.is_empty() && list.offerings.is_empty() {
        return Err(QueryError::NoPrices(price_series));
    }
    Ok(list)
}

/// None for reserved capacity, which is priced near zero because it has been paid for.
fn offering(labels: SeriesLabels) -> Option<Offering> {
    let capacity_type = labels
        .capacity_type
        .filter(|name| name == "spot" || name == "on-demand")?;
    Some(Offering {
        instance_type: labels.instance_type?,
        zone: labels.zone?,
        is_spot: capacity_type == "spot",
    })
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct AutoscalerStatus {
    node_groups: Vec<GroupStatus>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct GroupStatus {
    name: String,
    health: GroupHealth,
    scale_up: ScaleUp,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct GroupHealth {
    cloud_provider_target: u32,
    max_size: u32,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct ScaleUp {
    status: String,
}

/// None if the cluster has no such status, reseat may not read it, or it is not YAML, as before version 1.30.
pub async fn node_groups(cluster: &Client) -> Option<Vec<NodeGroup>> {
    let maps = Api::<ConfigMap>::namespaced(cluster.clone(), "kube-system");
    let text = maps
        .get("cluster-autoscaler-status")
        .await
        .ok()?
        .data?
        .remove("status")?;
    let status: AutoscalerStatus = serde_saphyr::from_str(&text).ok()?;
    let groups = status.node_groups.into_iter().map(|group| NodeGroup {
        room: match group.scale_up.status.as_str() {
            "Backoff" => 0,
            _ => group.health.max_size.saturating_sub(group.health.cloud_provider_target),
        },
        name: group.name,
    });
    Some(groups.collect())
}
