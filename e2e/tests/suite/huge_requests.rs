//! Requests at and past the end of the scheduler's 64 bits.

use reseat_e2e::*;

#[test]
fn a_tenants_overflowing_request_keeps_no_other_pod_off_its_node() {
    let cluster = Cluster::start();
    cluster.add_nodes(3);
    // That this pod starts shows that the scheduler counts its requests as nothing.
    let overflowing = pod("odd/overflowing").cpu("9e30").memory("1e19");
    cluster.add(overflowing.requires("kubernetes.io/hostname", "n2"));
    // This one fits in 64 bits, so n3 is full.
    cluster.add(pod("odd/huge").memory("8Ei").on(["n3"]));
    cluster.add(deployment("shop/web").spread([3, 0, 0]));
    let _operator = cluster.operator().start();

    let run = cluster
        .namespace_scope("shop")
        .run("strategies: [removeDuplicates: {}]");

    run.assert_evicted(1);
    assert_eq!(cluster.spread("shop/web"), [2, 1, 0]);
}
