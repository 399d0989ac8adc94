use strum::IntoEnumIterator;

use super::*;

fn bucket(name: &str) -> Resource {
    Resource::new(resource_id(Kind::Bucket, name, None, None), Detail::None)
}

fn contents(inventory: &Inventory) -> Vec<(&str, &str, bool)> {
    inventory.iter().map(|(group, it)| (group.as_str(), it.id.name.as_str(), it.owned)).collect()
}

#[test]
fn resource_is_listed_as_not_owned_under_each_group_that_it_mentions() {
    let mut inventory = Inventory::default();
    inventory.add(Attribution::Owned(group()), bucket("own"));
    inventory.add(Attribution::Mentions(vec![group(), other_group()]), bucket("copy"));
    inventory.add(Attribution::Mentions(Vec::new()), bucket("unrelated"));
    assert_eq!(
        contents(&inventory),
        [(ID, "own", true), (ID, "copy", false), (OTHER_ID, "copy", false)]
    );
    assert_eq!(Vec::from_iter(inventory.groups()), [&group(), &other_group()]);
}

#[test]
fn merged_inventory_keeps_the_resources_of_both() {
    let (mut first, mut second) = (Inventory::default(), Inventory::default());
    first.push(group(), bucket("a"));
    second.push(group(), bucket("b"));
    first.merge(second);
    assert_eq!(first.of(&group()), [bucket("a"), bucket("b")]);
    assert_eq!(first.of(&other_group()), []);
}

#[test]
fn only_accounts_and_buckets_are_in_minio_and_named_with_their_server() {
    let in_minio: Vec<_> = Kind::iter().filter(|kind| kind.is_in_minio()).collect();
    assert_eq!(in_minio, [Kind::Account, Kind::Bucket]);
    assert_eq!(resource_id(Kind::Bucket, "b", Some("main"), None).to_string(), "bucket b on main");
    assert_eq!(resource_id(Kind::Target, "t", Some(ID), None).to_string(), "target t");
}

#[test]
fn unsticking_is_offered_only_for_the_finalizers_of_admiralty() {
    let remedy = |message: &str| Blocker::ContentFinalizers { message: message.into() }.remedy(ID);
    assert!(remedy("multicluster.admiralty.io/x in 1 resource").contains("unstick_after"));
    assert!(remedy("example.org/hold in 1 resource").starts_with("start the controller"));
}
