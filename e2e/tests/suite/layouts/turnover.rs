//! consolidate on a cluster whose pods come and go. The test itself removes and adds nodes, as an autoscaler would.

use rand::{Rng, SeedableRng, rngs::StdRng};
use reseat_e2e::*;

use super::{cluster_for_directed_moves, directed, goals};

const CYCLES: usize = 20;
const WORKLOADS: usize = 40;
const REPLACED_IN_A_CYCLE: usize = 5;

struct Turnover<'c> {
    cluster: &'c Cluster,
    dice: StdRng,
    workloads: Vec<String>,
    created: usize,
    nodes: Vec<String>,
    launched: usize,
}

impl Turnover<'_> {
    fn launch_node(&mut self) {
        self.launched += 1;
        self.nodes.push(format!("n{}", self.launched));
        self.cluster.add(node(&format!("n{}", self.launched)));
    }

    fn remove_node(&mut self, name: &str) {
        self.cluster.kubectl(&format!("delete node {name}")).succeeds();
        self.nodes.retain(|other| other != name);
    }

    /// The real scheduler places the pods. A node is launched whenever one fits nowhere.
    fn create(&mut self, count: usize) {
        let names = Vec::from_iter((self.created..self.created + count).map(|number| format!("app{number}")));
        let sized =
            |name| deployment(&format!("shop/{name}")).cpu(&format!("{}m", 100 * self.dice.random_range(2..10)));
        (self.cluster).add(Vec::from_iter(names.iter().map(sized).map(Workload::pending)));
        self.created += count;
        self.workloads.extend(names);
        let mut refused = Vec::new();
        wait_until("every pod to be Ready", || {
            let pods = self.cluster.api().list("/api/v1/namespaces/shop/pods");
            let is_refused = |pod: &&Value| pod.condition("PodScheduled")["reason"] == "Unschedulable";
            let unschedulable = Vec::from_iter(pods.iter().filter(is_refused).map(|pod| pod.name().to_owned()));
            if unschedulable.iter().any(|name| !refused.contains(name)) {
                refused.extend(unschedulable);
                self.launch_node();
            }
            pods.len() == self.workloads.len() && pods.iter().all(|pod| pod.condition("Ready")["status"] == "True")
        });
    }

    fn delete(&mut self, count: usize) {
        let any = |_| {
            self.workloads
                .swap_remove(self.dice.random_range(0..self.workloads.len()))
        };
        let names = Vec::from_iter((0..count).map(any)).join(" ");
        (self
            .cluster
            .kubectl(&format!("delete deployment --namespace shop {names}")))
        .succeeds();
        wait_until("their pods to go", || {
            self.cluster.api().list("/api/v1/namespaces/shop/pods").len() == self.workloads.len()
        });
    }
}

#[test]
fn under_steady_turnover_moves_stay_a_small_share_of_the_pods_that_are_created() {
    let cluster = cluster_for_directed_moves();
    let (_operator, scope) = (cluster.operator().webhook().start(), cluster.cluster_scope());
    let mut turnover = Turnover {
        cluster: &cluster,
        dice: StdRng::seed_from_u64(1),
        workloads: Vec::new(),
        created: 0,
        nodes: Vec::new(),
        launched: 0,
    };
    (0..10).for_each(|_| turnover.launch_node());
    turnover.create(WORKLOADS);
    // Without a cooldown, nothing but the search itself keeps a pod from moving in every cycle.
    let policy = directed("consolidate: {}", "limits: {workloadCooldown: 0s}");
    let consolidate = |turnover: &mut Turnover<'_>| {
        let run = scope.run(&policy);
        (goals(&run, "Reached").iter()).for_each(|goal| turnover.remove_node(goal["subject"].text()));
        run.total("evicted")
    };
    assert!(consolidate(&mut turnover) > 0 && turnover.nodes.len() < 10);

    let mut moves = 0;
    for _ in 0..CYCLES {
        turnover.delete(REPLACED_IN_A_CYCLE);
        turnover.create(REPLACED_IN_A_CYCLE);
        moves += consolidate(&mut turnover);
    }

    let (created, nodes, launched) = (
        CYCLES * REPLACED_IN_A_CYCLE,
        turnover.nodes.len(),
        turnover.launched - 10,
    );
    println!("{moves} moves for {created} pods created; {launched} nodes were launched, and {nodes} are left");
    assert!(
        moves * 4 <= created as u64 && nodes < 10,
        "{moves} moves, {nodes} nodes"
    );
}
