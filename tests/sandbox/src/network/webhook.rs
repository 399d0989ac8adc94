//! A stand-in for a chat webhook.

use serde_json::Value;

use crate::{Proxy, Reply, Site};

pub struct Webhook(pub Proxy);

impl Webhook {
    /// The part of its address that no output may show.
    pub const PASSWORD: &str = "T000/B000/the-hooks-password";

    pub fn messages(&self) -> Vec<Value> {
        self.0.calls().iter().map(|call| serde_json::from_str(&call.body).unwrap()).collect()
    }

    pub fn notices(&self, topic: &str) -> Vec<Value> {
        let all = self.messages().into_iter();
        let all = all.flat_map(|message| message["notices"].as_array().unwrap().clone());
        all.filter(|notice| notice["topic"] == topic).collect()
    }
}

impl Site {
    /// Sets `notify.url` to a webhook that accepts every post.
    pub fn webhook(&self) -> Webhook {
        let hook = Proxy::to(&self.cluster.url);
        hook.meddle(|_| Some(Reply::new(200, "ok")));
        self.set("notify.url", format!("{}/{}", hook.url, Webhook::PASSWORD));
        Webhook(hook)
    }
}
