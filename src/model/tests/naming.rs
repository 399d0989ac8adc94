use super::*;
use crate::model::naming::PatternError;

fn owner(pattern: &str, name: &str) -> Option<GroupId> {
    Pattern::new(pattern).unwrap().owner(&name.replace("<id>", ID))
}

#[test]
fn default_bucket_is_named_by_the_id_alone() {
    assert_eq!(owner(Naming::DEFAULT_BUCKET, "<id>"), Some(group()));
    for name in ["backup-<id>", "<id>-copy", "<id>\n", &"-".repeat(36)] {
        assert_eq!(owner(Naming::DEFAULT_BUCKET, name), None, "{name:?}");
    }
}

#[test]
fn default_volume_belongs_to_the_id_that_ends_its_name() {
    assert_eq!(owner(Naming::DEFAULT_VOLUME, "scratch-<id>"), Some(group()));
    assert_eq!(owner(Naming::DEFAULT_VOLUME, &format!("{OTHER_ID}-<id>")), Some(group()));
    assert_eq!(owner(Naming::DEFAULT_VOLUME, "<id>-scratch"), None);
}

#[test]
fn every_alternative_of_a_pattern_must_match_the_whole_name() {
    let pattern = "run-(?<id>.{36})|shared";
    assert_eq!(owner(pattern, "run-<id>"), Some(group()));
    assert_eq!(owner(pattern, "run-<id>-copy"), None);
    assert_eq!(owner(pattern, "shared"), None);
}

#[test]
fn pattern_needs_an_id_capture_and_balanced_brackets() {
    assert!(matches!(Pattern::new("(?<name>.*)"), Err(PatternError::NoId)));
    assert!(matches!(Pattern::new("(?<id>.{36}))|(b"), Err(PatternError::Syntax(_))));
}

#[test]
fn suggested_pattern_matches_names_of_the_same_shape_and_no_others() {
    let pattern = Pattern::describing(&format!("oc.run-{ID}-out"), &group()).unwrap();
    assert_eq!(pattern, r"oc\.run-(?<id>[0-9a-f-]{36})-out");
    assert_eq!(owner(&pattern, &format!("oc.run-{OTHER_ID}-out")), Some(other_group()));
    assert_eq!(owner(&pattern, "oc-run-<id>-out"), None);
    assert_eq!(Pattern::describing("shared", &group()), None);
}

#[test]
fn name_without_an_owner_mentions_each_group_in_it_once() {
    let name = format!("{OTHER_ID}-{ID}-{OTHER_ID}");
    assert_eq!(Attribution::of(&name, None), Attribution::Mentions(vec![group(), other_group()]));
    assert_eq!(Attribution::of(&name, Some(group())), Attribution::Owned(group()));
}

#[test]
fn prefixed_name_needs_the_prefix_the_id_and_a_dash() {
    let owner = |name: &str| Attribution::owner_after("admiralty-", &name.replace("<id>", ID));
    assert_eq!(owner("admiralty-<id>-peer"), Some(group()));
    let cut_mid_character = format!("admiralty-{}é-peer", &ID[1..]);
    for name in ["admiralty-<id>", "admiralty-<id>0-peer", "my-admiralty-<id>-", &cut_mid_character]
    {
        assert_eq!(owner(name), None, "{name}");
    }
}
