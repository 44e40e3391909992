//! A short campaign with no planted fault.

mod common;

#[test]
fn a_short_campaign_finds_nothing_and_reaches_everything() {
    let dir = tempfile::tempdir().unwrap();
    let ran = common::sidexit(dir.path(), "fuzz --seed 2 --cases 5000 --first --jobs 1 --json");
    let summary = ran.json();
    assert_eq!(ran.status, 0, "{summary:#}");
    assert_eq!(
        summary["witnesses"],
        serde_json::json!({ "interpreter": 5000, "native": 5000, "unicorn": 5000 })
    );
    assert_eq!(summary["invalid"], 0);
    assert_eq!(summary["never_reached"], serde_json::json!([]));
}
