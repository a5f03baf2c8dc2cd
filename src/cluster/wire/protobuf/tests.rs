//! The comparison with a real API server is in `e2e/tests/suite/encodings.rs`.

use std::collections::BTreeMap;

use rand::{Rng, SeedableRng, rngs::StdRng};
use serde_json::json;

use super::{Field, ListReader, decode};
use crate::{
    cluster::{
        Kind, PartialObject,
        wire::{Encoded, decode_one, node::Node, owners::ReplicaSet, pod::Pod},
    },
    testing::protobuf::{envelope, field, message, number, pod, quantity},
};

fn as_json<M: Field + serde::Serialize>(message: &[u8]) -> serde_json::Value {
    json!(decode::<M>(message).unwrap())
}

fn set_aside(message: &[u8]) -> PartialObject {
    *decode_one::<Pod>(Encoded::Protobuf(message)).unwrap().unwrap_err()
}

/// Otherwise a new field could have a wrong number, and the comparison would not notice.
#[test]
fn the_fixture_of_the_comparison_sets_every_field() {
    let fixture = include_str!("../../../../e2e/tests/fixtures/every-field.yaml");
    let objects: Vec<serde_json::Value> = serde_saphyr::from_str(fixture).unwrap();
    // The API server gives each object its resource version.
    let mut is_set = BTreeMap::from([("Metadata.resource_version", true)]);
    let mut note = |field, is_set_here| *is_set.entry(field).or_default() |= is_set_here;
    let mut kinds = Vec::new();
    for object in objects {
        let kind: Kind = object["kind"].as_str().unwrap().parse().unwrap();
        kinds.push(kind);
        match kind {
            Kind::Pod => serde_json::from_value::<Pod>(object).unwrap().visit_fields(&mut note),
            Kind::Node => serde_json::from_value::<Node>(object).unwrap().visit_fields(&mut note),
            _ => (serde_json::from_value::<ReplicaSet>(object).unwrap()).visit_fields(&mut note),
        }
    }
    is_set.retain(|_, is_set| !*is_set);
    assert!(is_set.is_empty(), "every-field.yaml does not set {:?}", is_set.keys());
    for kind in <Kind as strum::VariantArray>::VARIANTS {
        assert_eq!(kinds.contains(kind), kind.is_read_as_protobuf(), "{kind}");
    }
}

/// The API server of the default tests drops these.
#[test]
fn the_fields_of_kubernetes_1_35_and_later_are_read() {
    let spec = message(2, [field(42, field(1, "training")), field(43, field(1, "workers"))]);
    let status = message(3, [quantity(19, "cpu", "5"), field(20, quantity(2, "cpu", "4"))]);
    let expected = json!({
        "spec": {"workloadRef": {"name": "training"}, "schedulingGroup": {"podGroupName": "workers"}},
        "status": {"allocatedResources": {"cpu": "5000m"}, "resources": {"requests": {"cpu": "4000m"}}},
    });
    assert_eq!(as_json::<Pod>(&[spec, status].concat()), expected);
    let responders = field(2, field(44, field(1, "example.com/migrate")));
    assert_eq!(
        as_json::<Pod>(&responders),
        json!({"spec": {"evictionResponders": [{}]}})
    );
    let node = field(3, field(14, "Feature"));
    assert_eq!(
        as_json::<Node>(&node),
        json!({"status": {"declaredFeatures": ["Feature"]}})
    );
}

#[test]
fn an_unknown_field_of_any_wire_type_is_ignored() {
    let (fixed_64, fixed_32) = (
        [&[15 << 3 | 1][..], &[0xff; 8]].concat(),
        [&[15 << 3 | 5][..], &[0xff; 4]].concat(),
    );
    let unknown = [number(900, -1), field(901, [0xff; 300]), fixed_64, fixed_32].concat();
    let known = pod("web", "7", "250m");
    let extended = [unknown.clone(), known.clone(), field(1, unknown)].concat();
    assert_eq!(as_json::<Pod>(&extended), as_json::<Pod>(&known));
    assert_eq!(as_json::<Pod>(&known)["metadata"]["name"], "web");
}

#[test]
fn invalid_utf_8_is_replaced_as_in_json() {
    let status = field(3, field(4, b"Bad\xffByte"));
    assert_eq!(as_json::<Pod>(&status)["status"]["reason"], "Bad\u{fffd}Byte");
}

#[test]
fn a_pod_that_cannot_be_decoded_keeps_its_name_its_node_and_its_labels() {
    let known = set_aside(&pod("web", "7", "lots"));
    assert_eq!(
        known.to_string(),
        "shop/web cannot be read: spec.containers.resources.requests.cpu: invalid value: \"lots\", expected a quantity such \
         as 250m or 1Gi"
    );
    assert_eq!(known.node.unwrap(), "n1");
    assert_eq!(known.relations.unwrap().labels.named("app").unwrap(), "web");

    let cut_short = [pod("web", "7", "1"), field(3, field(10, [0x0a, 0x09, b'x']))].concat();
    let problem = set_aside(&cut_short).problem;
    assert!(
        problem.starts_with("status.initContainerStatuses: invalid protobuf"),
        "{problem}"
    );
}

#[test]
fn a_list_is_read_from_pieces_that_end_anywhere_but_only_if_all_arrive() {
    let (metadata, pods) = (
        message(1, [field(2, "12"), field(3, "token")]),
        [pod("a", "1", "1"), pod("b", "2", "1")],
    );
    let body = envelope(&[metadata, field(2, &pods[0]), number(9, 1), field(2, &pods[1])].concat());
    for length in 0..body.len() {
        let (mut reader, mut first) = (ListReader::default(), &body[..length]);
        let mut items = reader.take(&mut first).unwrap();
        assert!(reader.finish().is_err());

        items.extend(reader.take(&mut &body[length - first.len()..]).unwrap());
        reader.finish().unwrap();
        assert_eq!(items, pods);
        assert_eq!([&*reader.resource_version, &*reader.continue_token], ["12", "token"]);
    }
}

#[test]
fn damage_to_a_list_never_panics() {
    let random = &mut StdRng::seed_from_u64(1);
    let body = envelope(&[field(2, pod("a", "1", "1")), field(2, pod("b", "2", "1"))].concat());
    let is_refused = |_: &u32| {
        let (mut damaged, mut reader) = (body.clone(), ListReader::default());
        (0..3).for_each(|_| damaged[random.random_range(0..body.len())] = random.random());
        let items = reader.take(&mut &damaged[..]);
        let is_pod = |item: &&[u8]| matches!(decode_one::<Pod>(Encoded::Protobuf(item)), Ok(Ok(_)));
        !items.is_ok_and(|items| items.iter().all(is_pod)) || reader.finish().is_err()
    };
    assert!((0..3000).filter(is_refused).count() > 1000);
}
