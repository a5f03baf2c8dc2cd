//! Amounts of CPU, memory and the rest, as integers.

use std::fmt;

use serde::{Deserialize, Deserializer, Serialize, Serializer, de};
use smallvec::SmallVec;

use super::{Shared, Sym, shared::pooled};

/// Larger amounts are capped at about this, 4 Pi, which leaves room to add them up and take percentages. See `cap`.
pub const MAX_AMOUNT: i64 = 1 << 52;
/// How many multiples of `MAX_AMOUNT` are told apart. This many make 2^64.
const MAX_MULTIPLE: i64 = 1 << 12;
/// What messages say was expected.
pub const A_QUANTITY: &str = "a quantity such as 250m or 1Gi";

#[derive(Clone, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub enum Resource {
    Cpu,
    Memory,
    Pods,
    Other(Sym),
}

impl Resource {
    /// The resources whose real usage is measured, in the order of every pair of amounts.
    pub const MEASURED: [Self; 2] = [Self::Cpu, Self::Memory];

    pub fn name(&self) -> &str {
        match self {
            Self::Cpu => "cpu",
            Self::Memory => "memory",
            Self::Pods => "pods",
            Self::Other(name) => name,
        }
    }

    /// Whether its amounts are in thousandths. A quota has names of its own for CPU.
    fn is_cpu(&self) -> bool {
        matches!(self.name(), "cpu" | "requests.cpu" | "limits.cpu")
    }

    /// None if the text is not a quantity.
    pub(super) fn parse_amount(&self, text: &str) -> Option<i64> {
        parse_quantity(text, if self.is_cpu() { 3 } else { 0 })
    }

    /// An amount as kubectl would print it.
    pub fn show(&self, amount: i64) -> String {
        let is_bytes =
            ["memory", "storage"].iter().any(|word| self.name().ends_with(word)) || self.name().contains("hugepages-");
        match self {
            _ if self.is_cpu() => format!("{amount}m"),
            _ if is_bytes && amount != 0 && amount % (1 << 30) == 0 => format!("{}Gi", amount >> 30),
            _ if is_bytes && amount >= 1 << 20 => format!("{}Mi", amount >> 20),
            _ => amount.to_string(),
        }
    }
}

impl From<&str> for Resource {
    fn from(name: &str) -> Self {
        match name {
            "cpu" => Self::Cpu,
            "memory" => Self::Memory,
            "pods" => Self::Pods,
            other => Self::Other(other.into()),
        }
    }
}

impl fmt::Display for Resource {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.name())
    }
}

/// Amounts by resource, sorted: millicores for CPU, whole units for the rest. An explicit zero differs from no entry.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Resources(SmallVec<[(Resource, i64); 3]>);

impl Resources {
    /// The amount as a percentage of what there is of the resource.
    pub fn percent(&self, resource: &Resource, amount: i64) -> f64 {
        amount as f64 * 100.0 / self.get(resource).max(1) as f64
    }

    pub fn stated(&self, resource: &Resource) -> Option<i64> {
        self.0
            .iter()
            .find(|(own, _)| own == resource)
            .map(|(_, amount)| *amount)
    }

    pub fn get(&self, resource: &Resource) -> i64 {
        self.stated(resource).unwrap_or(0)
    }

    pub fn cpu(&self) -> i64 {
        self.get(&Resource::Cpu)
    }

    pub fn memory(&self) -> i64 {
        self.get(&Resource::Memory)
    }

    pub fn iter(&self) -> impl Iterator<Item = (&Resource, i64)> {
        self.0.iter().map(|(resource, amount)| (resource, *amount))
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub fn set(&mut self, resource: &Resource, amount: i64) {
        self.update(resource, |_| amount);
    }

    // Sums wrap rather than saturate, so that taking a pod away always undoes adding it.
    pub fn add(&mut self, other: &Self) {
        other
            .iter()
            .for_each(|(resource, amount)| self.update(resource, |own| own.wrapping_add(amount)));
    }

    /// Adds within one pod, whose total is capped like a single amount however many containers it has.
    pub(super) fn add_capped(&mut self, other: &Self) {
        other
            .iter()
            .for_each(|(resource, amount)| self.update(resource, |own| cap(uncap(own) + uncap(amount))));
    }

    pub fn subtract(&mut self, other: &Self) {
        other
            .iter()
            .for_each(|(resource, amount)| self.update(resource, |own| own.wrapping_sub(amount)));
    }

    /// Raises each amount to at least the other's.
    pub fn raise_to(&mut self, other: &Self) {
        other
            .iter()
            .for_each(|(resource, amount)| self.update(resource, |own| own.max(amount)));
    }

    fn update(&mut self, resource: &Resource, change: impl FnOnce(i64) -> i64) {
        if let Some((_, amount)) = self.0.iter_mut().find(|(own, _)| own == resource) {
            *amount = change(*amount);
        } else {
            let place = self.0.partition_point(|(own, _)| own < resource);
            self.0.insert(place, (resource.clone(), change(0)));
        }
    }
}

/// What is no quantity counts as zero.
impl From<&std::collections::BTreeMap<String, crate::api::Quantity>> for Resources {
    fn from(written: &std::collections::BTreeMap<String, crate::api::Quantity>) -> Self {
        let amounts = written.iter().map(|(name, quantity)| {
            let resource = Resource::from(name.as_str());
            let amount = resource.parse_amount(&quantity.to_string());
            (resource, amount.unwrap_or(0))
        });
        amounts.collect()
    }
}

impl FromIterator<(Resource, i64)> for Resources {
    fn from_iter<I: IntoIterator<Item = (Resource, i64)>>(amounts: I) -> Self {
        let mut resources = Self::default();
        amounts
            .into_iter()
            .for_each(|(resource, amount)| resources.set(&resource, amount));
        resources
    }
}

/// The resources that a pod occupies on a node.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Demand {
    /// Its requests, with one of `Resource::Pods`.
    pub requests: Resources,
    pub limits: Resources,
    /// CPU and memory as they count on a node for scoring, where a missing request counts as 100m or 200Mi.
    pub padded: [i64; 2],
    /// The same, for the pod that is being scheduled. Scoring ignores its pod-level requests.
    pub padded_incoming: [i64; 2],
    /// `padded` without `Rule::SidecarsAddToTheScoredLoad`.
    pub padded_without_sidecars: [i64; 2],
    /// What a pod that is being resized holds under `Rule::ResizeComparesSums`, if that differs.
    pub by_sums: Option<Shared<Demand>>,
}

pooled!(Demand);

impl Demand {
    /// A resource of which it requests `MAX_AMOUNT` or more, which no node has.
    pub fn beyond_any_node(&self) -> Option<&Resource> {
        let found = self.requests.iter().find(|(_, amount)| *amount >= MAX_AMOUNT);
        found.map(|(resource, _)| resource)
    }

    /// This demand without the requests that overflow the scheduler's 64 bits. None if it has none.
    ///
    /// The scheduler and the kubelet sum a pod's requests exactly and then convert them. Past 64 bits that gives 0, or
    /// the low bits. If those are more than the node has, the pod is never bound, or the kubelet fails it. So such a
    /// pod that stays on a node takes nothing there.
    pub(super) fn without_overflows(&self) -> Option<Self> {
        // 2^63 itself overflows too, but the node's free amount then wraps around as well, and the node counts as full.
        let overflows = |amount: i64| uncap(amount) > (1_i128 << 63);
        if !self.requests.iter().any(|(_, amount)| overflows(amount)) {
            return None;
        }
        let mut counted = self.clone();
        for (resource, _) in self.requests.iter().filter(|(_, amount)| overflows(*amount)) {
            counted.requests.set(resource, 0);
            match resource {
                Resource::Cpu => counted.padded[0] = 0,
                Resource::Memory => counted.padded[1] = 0,
                Resource::Pods | Resource::Other(_) => {}
            }
        }
        Some(counted)
    }
}

/// The sum of some pods' demands.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Load {
    pub requests: Resources,
    pub padded: [i64; 2],
}

impl Load {
    pub fn add(&mut self, demand: &Demand) {
        self.requests.add(&demand.requests);
        self.padded = [0, 1].map(|i| self.padded[i].wrapping_add(demand.padded[i]));
    }

    pub fn subtract(&mut self, demand: &Demand) {
        self.requests.subtract(&demand.requests);
        self.padded = [0, 1].map(|i| self.padded[i].wrapping_sub(demand.padded[i]));
    }
}

/// Past `MAX_AMOUNT`, each further multiple of it adds only 1. That is enough to tell whether a sum overflows 64 bits.
fn cap(amount: i128) -> i64 {
    if amount <= i128::from(MAX_AMOUNT) {
        return amount as i64;
    }
    let multiple = (amount / i128::from(MAX_AMOUNT)).min(i128::from(MAX_MULTIPLE));
    MAX_AMOUNT + multiple as i64 - 1
}

/// The least amount that `cap` turns into this one.
fn uncap(amount: i64) -> i128 {
    if (MAX_AMOUNT..MAX_AMOUNT + MAX_MULTIPLE).contains(&amount) {
        i128::from(amount - MAX_AMOUNT + 1) * i128::from(MAX_AMOUNT)
    } else {
        i128::from(amount)
    }
}

/// Reads a Kubernetes quantity in units of 10^-`scale`, rounded up. Negative amounts are read as zero.
fn parse_quantity(text: &str, scale: i32) -> Option<i64> {
    let unsigned = text.strip_prefix(['+', '-']).unwrap_or(text);
    let (number, suffix) = unsigned.split_at(
        unsigned
            .find(|c: char| !c.is_ascii_digit() && c != '.')
            .unwrap_or(unsigned.len()),
    );
    let (whole, fraction) = number.split_once('.').unwrap_or((number, ""));
    if (whole.is_empty() && fraction.is_empty()) || fraction.contains('.') {
        return None;
    }
    let (twos, tens) = match suffix {
        "" => (0, 0),
        "n" => (0, -9),
        "u" => (0, -6),
        "m" => (0, -3),
        "k" => (0, 3),
        "M" => (0, 6),
        "G" => (0, 9),
        "T" => (0, 12),
        "P" => (0, 15),
        "E" => (0, 18),
        "Ki" => (10, 0),
        "Mi" => (20, 0),
        "Gi" => (30, 0),
        "Ti" => (40, 0),
        "Pi" => (50, 0),
        "Ei" => (60, 0),
        _ => (0, parse_exponent(suffix.strip_prefix(['e', 'E'])?)?),
    };
    // Kubernetes itself keeps nine decimal places.
    let fraction = fraction.get(..9).unwrap_or(fraction);
    let digits = whole.bytes().chain(fraction.bytes());
    let mantissa = digits.fold(0_u128, |sum, digit| {
        sum.saturating_mul(10).saturating_add(u128::from(digit - b'0'))
    });
    let exponent = tens + scale - fraction.len() as i32;
    let (value, power) = (
        mantissa.saturating_mul(1 << twos),
        10_u128.saturating_pow(exponent.unsigned_abs()),
    );
    let amount = if exponent >= 0 {
        value.saturating_mul(power)
    } else {
        value.div_ceil(power)
    };
    // Kubernetes itself caps a quantity with a binary suffix, at the largest 64-bit number of whole units.
    let most = if twos > 0 {
        i128::from(i64::MAX) * 10_i128.pow(scale.unsigned_abs())
    } else {
        i128::MAX
    };
    Some(if text.starts_with('-') {
        0
    } else {
        cap(i128::try_from(amount).unwrap_or(i128::MAX).min(most))
    })
}

/// The API server accepts any 64-bit exponent and stores it as written, but Kubernetes computes with its low 32 bits:
/// `1e4294967296` and `1e-4294967296` both count as 1.
fn parse_exponent(text: &str) -> Option<i32> {
    let written: i64 = text.parse().ok()?;
    Some((written as i32).clamp(-99, 99))
}

impl Serialize for Resources {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let exact =
            |resource: &Resource, amount: i64| format!("{}{}", uncap(amount), if resource.is_cpu() { "m" } else { "" });
        serializer.collect_map(
            self.iter()
                .map(|(resource, amount)| (resource.name(), exact(resource, amount))),
        )
    }
}

impl<'de> Deserialize<'de> for Resources {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_map(AmountsVisitor)
    }
}

struct AmountsVisitor;

impl<'de> de::Visitor<'de> for AmountsVisitor {
    type Value = Resources;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("a map of quantities")
    }

    fn visit_map<A: de::MapAccess<'de>>(self, mut map: A) -> Result<Resources, A::Error> {
        let mut resources = Resources::default();
        while let Some(resource) =
            map.next_key_seed(Parsed("a resource name", |name: &str| Some(Resource::from(name))))?
        {
            let amount = map.next_value_seed(Parsed(A_QUANTITY, |text: &str| resource.parse_amount(text)))?;
            resources.set(&resource, amount);
        }
        Ok(resources)
    }
}

/// One quantity, in whole units.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize)]
pub struct Amount(pub i64);

impl<'de> Deserialize<'de> for Amount {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let units = Parsed(A_QUANTITY, |text: &str| parse_quantity(text, 0));
        let amount = deserializer.deserialize_any(units)?;
        Ok(Self(amount.min(MAX_AMOUNT)))
    }
}

/// Parses a scalar without copying it. People write `cpu: 2` as often as `cpu: "2"`.
struct Parsed<F>(&'static str, F);

impl<'de, T, F: FnOnce(&str) -> Option<T>> de::DeserializeSeed<'de> for Parsed<F> {
    type Value = T;

    fn deserialize<D: Deserializer<'de>>(self, deserializer: D) -> Result<T, D::Error> {
        deserializer.deserialize_any(self)
    }
}

impl<T, F: FnOnce(&str) -> Option<T>> de::Visitor<'_> for Parsed<F> {
    type Value = T;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.0)
    }

    fn visit_str<E: de::Error>(self, text: &str) -> Result<T, E> {
        (self.1)(text).ok_or_else(|| E::invalid_value(de::Unexpected::Str(text), &self.0))
    }

    fn visit_u64<E: de::Error>(self, number: u64) -> Result<T, E> {
        self.visit_str(&number.to_string())
    }

    fn visit_i64<E: de::Error>(self, number: i64) -> Result<T, E> {
        self.visit_str(&number.to_string())
    }

    fn visit_f64<E: de::Error>(self, number: f64) -> Result<T, E> {
        self.visit_str(&number.to_string())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn reads_every_form_of_quantity() {
        let cpu = [
            ("2", 2000),
            ("0.5", 500),
            (".25", 250),
            ("250m", 250),
            ("123456789n", 124),
            ("1e1", 10_000),
        ];
        for (text, millicores) in cpu {
            assert_eq!(parse_quantity(text, 3), Some(millicores), "{text}");
        }
        let memory = [
            ("1Gi", 1 << 30),
            ("1.5Ki", 1536),
            ("3k", 3000),
            ("129e6", 129_000_000),
            ("1500m", 2),
            ("-1", 0),
        ];
        for (text, bytes) in memory {
            assert_eq!(parse_quantity(text, 0), Some(bytes), "{text}");
        }
    }

    #[test]
    fn reads_every_exponent_that_the_api_server_accepts() {
        for (text, millicores) in [
            ("1e4294967296", 1000),
            ("1E+9223372036854775806", 10),
            ("1e-4294967296", 1000),
            ("1e-4294967293", 1_000_000),
            ("1e-999", 1),
            ("0e4294967296", 0),
        ] {
            assert_eq!(parse_quantity(text, 3), Some(millicores), "{text}");
        }
    }

    #[test]
    fn a_huge_amount_is_the_same_after_it_is_written_and_read_again() {
        for text in ["5Pi", "1e18", "8Ei", "1e19", "9e30"] {
            let read: Resources = serde_json::from_value(serde_json::json!({"cpu": text, "memory": text})).unwrap();
            let again: Resources = serde_json::from_str(&serde_json::to_string(&read).unwrap()).unwrap();
            assert_eq!(again, read, "{text}");
        }
    }

    #[test]
    fn caps_huge_amounts_and_refuses_invalid_ones() {
        for text in ["8Ei", "1e999", &"9".repeat(80)] {
            assert_eq!(parse_quantity(text, 3), Some(cap(i128::MAX)), "{text}");
        }
        for text in ["", "Gi", "1.2.3", "1GB", "1 Gi"] {
            assert_eq!(parse_quantity(text, 0), None, "{text}");
        }
    }
}
