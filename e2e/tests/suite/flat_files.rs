//! A large flat file gets an answer, or a refusal by a stated limit, within 2 GB of address space.

use std::{fs, path::Path};

use reseat_e2e::*;

const FILE_BYTES: usize = 40_000_000;
const POLICY: &str = "{apiVersion: reseat.dev/v1alpha1, kind: ClusterDeschedulingPolicy, metadata: {name: even}, \
                      spec: {strategies: [removeDuplicates: {}]}}";

/// Writes the file `flat`, with `unit` repeated between `start` and `end`.
fn write_flat(folder: &Path, [start, unit, end]: [&str; 3]) {
    let text = [start, &unit.repeat(FILE_BYTES / unit.len()), end].concat();
    fs::write(folder.join("flat"), text).expect("room for the file");
}

/// Runs reseat in the folder, with `flat` as its standard input too.
fn limited(folder: &Path, line: &str) -> Output {
    Invocation::new("sh")
        .arg("-c")
        .arg(r#"ulimit -v 2000000 && exec "$0" "$@" < flat"#)
        .arg(reseat_binary())
        .words(line)
        .directory(folder)
        .output()
}

#[track_caller]
fn assert_refused(folder: &Path, line: &str, shape: [&str; 3]) {
    let output = limited(folder, line);
    let is_refusal = output.code.is_some_and(|code| code != 0) && output.stderr.contains("the limit of");
    assert!(is_refusal && output.stderr.len() < 1000, "{shape:?}: {output}");
}

#[test]
fn every_command_that_reads_a_file_refuses_a_flat_one() {
    let folder = tempfile::tempdir().expect("a temporary folder");
    let shape = [r#"{"kind": "Pod", "note": ["#, "0,", "0]}"];
    write_flat(folder.path(), shape);
    fs::write(folder.path().join("policy.yaml"), POLICY).expect("room for the policy");
    for line in [
        "show -f flat",
        "show -f -",
        "nodes --snapshot flat",
        "nodes --snapshot -",
        "plan --policy policy.yaml --snapshot flat",
        "explain node n1 --snapshot flat",
        "validate flat",
        "import flat",
        "import -",
    ] {
        assert_refused(folder.path(), line, shape);
    }
}

#[test]
fn every_flat_shape_of_tiny_values_is_refused() {
    let folder = tempfile::tempdir().expect("a temporary folder");
    for shape in [
        [r#"{"items": ["#, "{},", "{}]}"],
        [
            r#"{"items": [{"kind": "Pod", "spec": {"containers": ["#,
            "{},",
            "{}]}}]}",
        ],
        ["{", r#""a":0,"#, r#""a":0}"#],
        ["note: [", "0,", "0]"],
        ["", "---\n\n\n\n\n\n\n\n\n\n\n\n\n", ""],
    ] {
        write_flat(folder.path(), shape);
        assert_refused(folder.path(), "show -f flat", shape);
        assert_refused(folder.path(), "nodes --snapshot flat", shape);
    }
}

#[test]
fn a_huge_key_or_merged_list_is_refused_before_the_yaml_parser_has_buffered_it() {
    let folder = tempfile::tempdir().expect("a temporary folder");
    let unit = format!("{},", "x".repeat(1000));
    for shape in [["? [", &unit, "x]\n: 1"], ["<<: [", &unit, "x]"]] {
        write_flat(folder.path(), shape);
        let output = limited(folder.path(), "nodes --snapshot flat");
        assert!(output.stderr.contains("the limit of 8 MiB of YAML"), "{output}");
    }
}

#[test]
fn one_huge_scalar_is_read() {
    let folder = tempfile::tempdir().expect("a temporary folder");
    let start = r#"{"items": [{"kind": "Node", "metadata": {"name": "n1"}}], "note": ""#;
    write_flat(folder.path(), [start, "x", r#""}"#]);
    let nodes = limited(folder.path(), "nodes --snapshot flat");
    assert!(nodes.succeeded() && nodes.stdout.contains("n1"), "{nodes}");
    let show = limited(folder.path(), "show -f flat");
    assert!(show.stderr.contains("found no DeschedulingRun"), "{show}");
}
