//! The notes on reseat's defaults concern the policy at hand.

use super::*;

fn notes(text: &str) -> Vec<String> {
    convert(text, Defaults::Reseat).differences
}

fn fields(text: &str) -> Vec<String> {
    let field = |note: &String| note.split(':').next().unwrap().to_owned();
    notes(text).iter().map(field).collect()
}

#[test]
fn clean_up_gets_notes_only_about_the_pods_that_it_reaches() {
    let clean_up = |plugin, args| fields(&one_plugin("{evictLocalStoragePods: true}", "deschedule", plugin, args));
    assert_eq!(clean_up("RemoveFailedPods", "{}"), [""; 0]);
    assert_eq!(
        clean_up("PodLifeTime", "{states: [Pending], ownerKinds: {exclude: [Job]}}"),
        ["protect.doNotDisrupt, preferNoEviction"]
    );
    let by_age = clean_up("PodLifeTime", "{maxPodLifeTimeSeconds: 60}");
    assert!(by_age.contains(&"protect.lastReadyReplicaInCleanUp".to_owned()));
    assert!(!by_age.contains(&"protect.lastReadyReplica".to_owned()));
}

#[test]
fn a_note_names_its_strategies_unless_it_concerns_all() {
    let last_pod = "protect.lastReadyReplica: a workload's last Ready pod is not moved";
    assert!(notes(&duplicates()).contains(&last_pod.to_owned()));
    assert!(notes("kind: CronJob").contains(&format!("{last_pod} (except RemovePodsHavingTooManyRestarts)")));
}

#[test]
fn the_cooldown_matters_only_to_frequent_runs() {
    for (schedule, matters) in [
        ("*/5 * * * *", true),
        ("*/15 * * * *", false),
        ("7 * * * *", false),
        ("@every 3m", true),
    ] {
        let fields = fields(&format!("{VALUES}schedule: '{schedule}'"));
        assert_eq!(
            fields.contains(&"limits.workloadCooldown".to_owned()),
            matters,
            "{schedule}"
        );
    }
}
