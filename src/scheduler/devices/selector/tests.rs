use rand::{Rng, SeedableRng, rngs::StdRng};

use super::*;
use crate::cluster::devices::{Attribute, Device};

fn evaluate(expression: &str) -> Result<bool, String> {
    let attributes = [
        ("gpu.example.com/model", Attribute::Text("A100-SXM4".into())),
        ("gpu.example.com/index", Attribute::Int(3)),
        ("gpu.example.com/driverVersion", Attribute::Version("550.54.15".into())),
        ("resource.kubernetes.io/shared", Attribute::Bool(false)),
    ];
    let device = Device {
        name: "gpu-3".into(),
        attributes: attributes.map(|(name, value)| (name.into(), value)).into(),
        capacity: [("gpu.example.com/memory".into(), 40 << 30)].into(),
        taints: Box::default(),
        unmodelled: None,
    };
    let selector = Selector::parse(expression).map_err(|error| error.to_string())?;
    selector.check_cost(1000).map_err(|error| error.to_string())?;
    (Interpreter::default().selects(&selector, &"gpu.example.com".into(), &device)).map_err(|error| error.to_string())
}

const SELECTORS: [(&str, bool); 14] = [
    ("device.driver == 'gpu.example.com'", true),
    (
        "device.attributes['gpu.example.com'].model.lowerAscii().matches('^a100')",
        true,
    ),
    ("device.attributes[\"gpu.example.com\"].index in [0, 1]", false),
    (
        "device.capacity['gpu.example.com'].memory.compareTo(quantity('40Gi')) >= 0",
        true,
    ),
    (
        "device.capacity['gpu.example.com'].memory.isGreaterThan(quantity('80G'))",
        false,
    ),
    ("device.capacity['gpu.example.com'].memory == quantity('40960Mi')", true),
    (
        "device.attributes['gpu.example.com'].driverVersion.isLessThan(semver('560.0.0'))",
        true,
    ),
    ("!device.attributes['resource.kubernetes.io'].shared", true),
    ("has(device.attributes['nic.example.com'].speed)", false),
    ("'nic.example.com' in device.attributes", false),
    (
        "device.attributes['gpu.example.com'].?mig.orValue('none') == 'none'",
        true,
    ),
    (
        "cel.bind(gpu, device.attributes['gpu.example.com'], gpu.index > 2 && gpu.model.contains('A100'))",
        true,
    ),
    (
        "['H100', 'A100'].exists(m, device.attributes['gpu.example.com'].model.startsWith(m))",
        true,
    ),
    (
        "device.driver == 'nic.example.com' && device.attributes['nic.example.com'].speed > 10",
        false,
    ),
];

#[test]
fn evaluates_what_drivers_and_users_write() {
    for (expression, expected) in SELECTORS {
        assert_eq!(evaluate(expression), Ok(expected), "{expression}");
    }
    let uuids = vec!["'GPU-0a1b2c3d-0000-1111-2222-333344445555'"; 100].join(", ");
    assert_eq!(
        evaluate(&format!("device.attributes['gpu.example.com'].model in [{uuids}]")),
        Ok(false)
    );
}

#[test]
fn refuses_what_fails_or_could_take_long() {
    let digits = "[0,1,2,3,4,5,6,7,8,9]";
    let nested = (0..6).fold("true".to_owned(), |inner, _| format!("{digits}.all(i, {inner})"));
    let doubled = (0..8).fold("size(a) > 0".to_owned(), |inner, _| {
        format!("cel.bind(a, a+a+a+a+a+a+a+a, {inner})")
    });
    for (expression, cause) in [
        ("device.attributes['nic.example.com'].speed > 10", "speed"),
        ("device.driver", "not true or false"),
        ("device.driver ==", "not valid CEL"),
        ("lists.range(1000000000).size() > 0", "the function range"),
        ("Device{}.driver == ''", "a message"),
        (&nested, "costs too much"),
        (&format!("cel.bind(a, 'x', {doubled})"), "costs too much"),
        (&format!("1{} > 0", "+1".repeat(4000)), "costs too much"),
        (&format!("true{}", " in[]".repeat(1000)), "costs too much"),
        (&format!("{}true{}", "(".repeat(100), ")".repeat(100)), "not valid CEL"),
    ] {
        let error = evaluate(expression).unwrap_err();
        assert!(error.contains(cause), "{expression:.60}: {error}");
    }
    assert_eq!(evaluate(&format!("1{} > 0", "+1".repeat(MAX_OPERATORS - 1))), Ok(true));
}

#[test]
fn a_damaged_expression_gives_an_answer_or_an_error() {
    let mut random = StdRng::seed_from_u64(1);
    let refused = (0..400).filter(|round| {
        let mut text = SELECTORS[round % SELECTORS.len()].0.to_owned();
        let start = random.random_range(0..text.len());
        let end = (start + random.random_range(0..6)).min(text.len());
        let marks = ["", "(", ")", "[", "]", ".", "'", "?", "{", ",", "-", "é"];
        text.replace_range(start..end, marks[random.random_range(0..marks.len())]);
        evaluate(&text).is_err()
    });
    assert!((100..400).contains(&refused.count()));
}
