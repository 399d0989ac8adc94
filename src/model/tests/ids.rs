use super::*;

#[test]
fn only_a_whole_lower_case_uuid_can_own_resources() {
    assert_eq!(GroupId::parse(ID), Some(group()));
    assert!(group().can_own_resources());
    for text in [
        "",
        "monitoring",
        &ID[1..],
        &ID.to_uppercase(),
        &ID.replace('-', "0"),
        &format!("{ID}\n"),
        &format!("{ID}-copy"),
    ] {
        assert_eq!(GroupId::parse(text), None, "{text:?}");
        assert!(!GroupId::of_record(text).can_own_resources(), "{text:?}");
    }
}

#[test]
fn every_id_inside_a_name_is_found() {
    let found: Vec<_> = GroupId::inside(&format!("copy-{OTHER_ID}-to-{ID}")).collect();
    assert_eq!(found, [other_group(), group()]);
    assert_eq!(GroupId::inside("kube-system").count(), 0);
}

#[test]
fn id_could_name_a_namespace_only_with_the_letters_and_length_of_one() {
    let could = |text: &str| GroupId::of_record(text).could_name_a_namespace();
    assert_eq!([ID, "a", "run-7", &"a".repeat(63)].map(could), [true; 4]);
    assert_eq!(["", "Run", "a/b", "..", &"a".repeat(64)].map(could), [false; 5]);
}

#[test]
fn ids_print_as_they_were_written() {
    assert_eq!(group().to_string(), ID);
    assert_eq!(PeerId::new("peer-1").as_str(), "peer-1");
    assert_eq!(ServerName::new("main").to_string(), "main");
}

#[test]
fn object_id_prints_as_hex_and_differs_from_the_same_text() {
    let object = RecordId::Object([0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 255]);
    let hex = "000102030405060708090aff";
    assert_eq!(serde_json::json!([object, RecordId::text(hex)]), serde_json::json!([hex, hex]));
    assert_ne!(object, RecordId::text(hex));
}
