//! Lists what exists as server-side tables, which take a seventh of the bytes of the objects
//! themselves. Claims, snapshots, Targets and Sources need no list of their own, since they cannot
//! outlive a namespace.

use futures::future::try_join_all;
use serde::Deserialize;
use serde_json::Value;
use strum::IntoEnumIterator;

use super::api::{Collection, Form, Shape};
use super::{Cluster, convert};
use crate::backend::Result;
use crate::model::{Attribution, GroupId, Kind, Names};

/// One row of a table. Its first cell is the object's name.
#[derive(Deserialize)]
struct Row {
    cells: Vec<Value>,
}

impl Shape for Row {
    const FORM: Form = Form::Table;
}

impl Row {
    fn texts(&self) -> impl Iterator<Item = &str> {
        self.cells.iter().filter_map(Value::as_str)
    }

    fn name(&self) -> &str {
        self.texts().next().unwrap_or_default()
    }
}

impl Cluster {
    pub async fn namespace_names(&self) -> Result<Names> {
        self.names(Kind::Namespace, Collection::NAMESPACES, |row| GroupId::parse(row.name())).await
    }

    pub async fn all_names(&self) -> Result<Names> {
        let (mut names, leftovers) =
            tokio::try_join!(self.namespace_names(), self.leftover_names())?;
        names.merge(leftovers);
        Ok(names)
    }

    /// The names of what a run can leave outside its namespace.
    pub async fn leftover_names(&self) -> Result<Names> {
        // A volume's row shows its claim as NAMESPACE/NAME, and no other cell can start with an id.
        let claimant =
            |row: &Row| row.texts().find_map(|cell| GroupId::parse(cell.split_once('/')?.0));
        let after = |prefix| move |row: &Row| Attribution::owner_after(prefix, row.name());
        let lists = Kind::iter().map(async |kind| match kind {
            Kind::Volume => self.names(kind, Collection::VOLUMES, claimant).await,
            Kind::Node => self.names(kind, Collection::NODES, after(convert::NODE_PREFIX)).await,
            Kind::Binding => {
                self.names(kind, Collection::BINDINGS, after(convert::BINDING_PREFIX)).await
            }
            Kind::Namespace
            | Kind::Secret
            | Kind::Target
            | Kind::Source
            | Kind::Claim
            | Kind::Snapshot
            | Kind::Finalizer
            | Kind::Pod
            | Kind::Account
            | Kind::Bucket => Ok(Names::default()),
        });
        let mut all = Names::default();
        try_join_all(lists).await?.into_iter().for_each(|names| all.merge(names));
        Ok(all)
    }

    async fn names(
        &self,
        kind: Kind,
        collection: Collection,
        owner: impl Fn(&Row) -> Option<GroupId>,
    ) -> Result<Names> {
        let add = |names: &mut Names, row: Row| names.add(kind, row.name(), owner(&row));
        self.list(collection, None, add).await
    }
}
