//! IAM policies. An account belongs to a run only if its policy is clearly about that run's buckets
//! and nothing else. With a policy that is not understood, it belongs to no run.

use serde_json::Value;

use crate::model::{Attribution, GroupId, Pattern};

const S3: &str = "arn:aws:s3:::";

pub(super) fn attribute(policy: &str, buckets: &Pattern) -> Attribution {
    let owner = serde_json::from_str(policy).ok().and_then(|policy| sole_owner(&policy, buckets));
    Attribution::of(policy, owner)
}

fn sole_owner(policy: &Value, buckets: &Pattern) -> Option<GroupId> {
    let mut owner = None;
    let mut grants = false;
    for statement in one_or_many(&policy["Statement"]) {
        let (actions, resources) =
            (one_or_many(&statement["Action"]), one_or_many(&statement["Resource"]));
        let negates =
            ["NotAction", "NotResource"].iter().any(|key| !one_or_many(&statement[key]).is_empty());
        // Admin and KMS actions apply whatever the statement's resources are.
        let only_s3 = actions
            .iter()
            .all(|action| action.as_str().is_some_and(|action| action.starts_with("s3:")));
        if negates || !only_s3 || resources.is_empty() {
            return None;
        }
        for resource in resources {
            let bucket = resource.as_str()?.strip_prefix(S3)?.split('/').next()?;
            let group = buckets.owner(bucket).filter(|_| !bucket.contains(['*', '?', '$']))?;
            if *owner.get_or_insert_with(|| group.clone()) != group {
                return None;
            }
        }
        grants |= statement["Effect"] == "Allow";
    }
    owner.filter(|_| grants)
}

/// Whether the policy allows `action` on the bucket or its objects. Conditions are not evaluated.
pub(super) fn allows(policy: &Value, action: &str, bucket: &str) -> bool {
    let target = match action.contains("Object") || action.contains("AbortMultipart") {
        true => format!("{S3}{bucket}/object"),
        false => format!("{S3}{bucket}"),
    };
    let any_matches = |patterns: &Value, text: &str| {
        one_or_many(patterns).iter().filter_map(Value::as_str).any(|pattern| glob(pattern, text))
    };
    let applies = |effect: &str| {
        one_or_many(&policy["Statement"]).iter().any(|statement| {
            let everywhere = action.starts_with("admin:") || action == "s3:ListAllMyBuckets";
            statement["Effect"] == effect
                && any_matches(&statement["Action"], action)
                && (everywhere || any_matches(&statement["Resource"], &target))
        })
    };
    applies("Allow") && !applies("Deny")
}

fn glob(pattern: &str, text: &str) -> bool {
    let pattern = regex::escape(pattern).replace(r"\*", ".*").replace(r"\?", ".");
    regex::Regex::new(&format!("^{pattern}$")).is_ok_and(|pattern| pattern.is_match(text))
}

fn one_or_many(value: &Value) -> &[Value] {
    match value {
        Value::Null => &[],
        Value::Array(values) => values,
        one => std::slice::from_ref(one),
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use serde_json::json;

    use super::*;
    use crate::model::Naming;
    use crate::testing::{fuzzing, mutants, seeded};

    const ID: &str = "0a1b2c3d-0000-4000-8000-000000000001";
    const OTHER: &str = "0a1b2c3d-0000-4000-8000-000000000002";

    fn is_owned(policy: &str) -> bool {
        let pattern = Pattern::new(Naming::DEFAULT_VOLUME).unwrap();
        attribute(policy, &pattern) == Attribution::Owned(GroupId::of_record(ID))
    }

    fn allow(resource: &str) -> Value {
        json!({ "Effect": "Allow", "Action": ["s3:*"], "Resource": [format!("{S3}{resource}")] })
    }

    fn foreign_statements() -> Vec<Value> {
        vec![
            allow(OTHER),
            allow("*"),
            allow("datasets/*"),
            allow(&format!("*{ID}")),
            allow(&format!("{ID}*")),
            allow(&format!("${{aws:username}}{ID}")),
            allow(&format!("datasets/{ID}")),
            json!({ "Effect": "Allow", "Action": ["admin:*"] }),
            json!({ "Effect": "Allow", "Action": ["*"], "Resource": [format!("{S3}{ID}")] }),
            json!({ "Effect": "Allow", "Action": ["s3:*"], "NotResource": [format!("{S3}{ID}")] }),
            json!({ "Effect": "Allow", "NotAction": ["s3:GetObject"], "Resource": [format!("{S3}{ID}")] }),
            json!({ "Effect": "Allow", "Action": ["s3:*"], "Resource": [7] }),
            json!("text"),
        ]
    }

    #[test]
    fn a_policy_about_the_groups_bucket_alone_is_the_groups() {
        assert!(is_owned(
            &json!({ "Statement": [allow(ID), allow(&format!("{ID}/*"))] }).to_string()
        ));
        let unwrapped = json!({ "Statement": { "Effect": "Allow", "Action": "s3:GetObject", "Resource": format!("{S3}{ID}/*") } });
        assert!(is_owned(&unwrapped.to_string()));
    }

    #[test]
    fn a_policy_that_grants_nothing_is_nobodys() {
        let deny =
            json!({ "Effect": "Deny", "Action": ["s3:*"], "Resource": [format!("{S3}{ID}")] });
        for policy in
            [json!({}), json!(null), json!({ "Statement": [] }), json!({ "Statement": [deny] })]
        {
            assert!(!is_owned(&policy.to_string()), "{policy}");
        }
    }

    #[test]
    fn an_explicit_deny_outweighs_an_allow() {
        let deny =
            json!({ "Effect": "Deny", "Action": "s3:Delete*", "Resource": format!("{S3}*") });
        let policy = json!({ "Statement": [allow("*"), deny] });
        assert!(allows(&policy, "s3:ListBucket", ID));
        assert!(!allows(&policy, "s3:DeleteObject", ID));
        assert!(!allows(&policy, "admin:ListServiceAccounts", ID));
    }

    proptest! {
        #![proptest_config(seeded(256))]

        #[test]
        fn one_foreign_statement_anywhere_makes_it_nobodys(
            foreign in prop::sample::select(foreign_statements()),
            before in 0..3usize,
            after in 0..3usize,
        ) {
            let statements = [vec![allow(ID); before + 1], vec![foreign], vec![allow(ID); after]].concat();
            let policy = json!({ "Statement": statements }).to_string();
            prop_assert!(!is_owned(&policy));
        }

        #[test]
        fn a_cut_or_garbled_policy_is_nobodys(cut in any::<prop::sample::Index>(), junk in "[^}]{0,20}") {
            let whole = json!({ "Statement": [allow(ID)] }).to_string();
            let broken = format!("{}{junk}", &whole[..cut.index(whole.len())]);
            prop_assert!(!is_owned(&broken));
        }
    }

    fn policies() -> impl Strategy<Value = String> {
        let with_own = |other| json!({ "Statement": [allow(ID), other] }).to_string();
        let others = foreign_statements().into_iter().chain(vec![allow(&format!("{ID}/*")); 9]);
        let all = Vec::from_iter(others.map(with_own));
        mutants(&Vec::from_iter(all.iter().map(String::as_str)))
    }

    proptest! {
        #![proptest_config(fuzzing())]

        #[test]
        fn fuzz_a_policy_that_is_a_groups_reaches_nothing_else(text in policies()) {
            if is_owned(&text) {
                let policy = serde_json::from_str(&text).unwrap();
                for (action, bucket) in [("s3:GetObject", OTHER), ("s3:ListBucket", "datasets"), ("admin:ServerInfo", ID)] {
                    prop_assert!(!allows(&policy, action, bucket), "{action} {bucket}");
                }
            }
        }
    }
}
