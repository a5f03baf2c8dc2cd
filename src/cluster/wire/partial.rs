//! The slow path of decoding: one object at a time, and what can still be read of one that fails.

use std::borrow::Cow;

use serde::de::DeserializeOwned;

use super::{Wire, is_unset, or_default, pod::non_empty, wire};
use crate::cluster::{Kind, Labels, Object, OwnerRef, PartialObject, PodPhase, Relations, Sym, Unreadable};

/// An object, or what is known of it if it cannot be decoded.
pub type Decoded<W> = Result<W, Box<PartialObject>>;

// Each part is decoded on its own, so that a fault in one does not hide the others.
wire! {
    struct IdentityPart {
        metadata: Identity,
    }

    /// What the API server itself relies on to name an object.
    pub struct Identity {
        pub namespace: Sym,
        pub name: Sym,
        pub resource_version: Box<str>,
    }

    struct RelationsPart {
        metadata: LabelsAndOwners,
    }

    struct LabelsAndOwners {
        labels: Labels,
        owner_references: Vec<OwnerRef>,
    }

    struct NodePart {
        spec: NodeName,
    }

    struct NodeName {
        node_name: Option<Sym>,
    }

    struct PhasePart {
        status: Phase,
    }

    struct Phase {
        phase: PodPhase,
    }
}

impl Identity {
    pub fn of(json: &str) -> serde_json::Result<Self> {
        serde_json::from_str(json).map(|part: IdentityPart| part.metadata)
    }
}

/// Every source decodes the wire types from a `str`. Each other kind of input would compile all their decoders again.
pub fn as_text(json: &[u8]) -> Cow<'_, str> {
    // The lossy conversion checks valid text several times more slowly.
    str::from_utf8(json).map_or_else(|_| String::from_utf8_lossy(json), Cow::Borrowed)
}

/// Tracking the path is slow, so it is done only once there is an error to explain.
pub fn decode_with_path<T: DeserializeOwned>(json: &str) -> Result<T, serde_path_to_error::Error<serde_json::Error>> {
    serde_json::from_str(json)
        .or_else(|_| serde_path_to_error::deserialize(&mut serde_json::Deserializer::from_str(json)))
}

/// Fails only if the text is not even an object with a name.
pub fn decode_one<W: DeserializeOwned>(json: &str) -> serde_json::Result<Decoded<W>> {
    let error = match decode_with_path(json) {
        Ok(object) => return Ok(Ok(object)),
        Err(error) => error,
    };
    let Identity { namespace, name, .. } = Identity::of(json)?;
    if name.is_empty() {
        return Err(error.into_inner());
    }
    let is_finished = serde_json::from_str(json)
        .is_ok_and(|part: PhasePart| matches!(part.status.phase, PodPhase::Succeeded | PodPhase::Failed));
    let node = serde_json::from_str(json)
        .ok()
        .and_then(|part: NodePart| non_empty(part.spec.node_name));
    let relations = serde_json::from_str(json)
        .ok()
        .map(|RelationsPart { metadata }| Relations {
            labels: metadata.labels,
            controller: metadata.owner_references.into_iter().find(|owner| owner.controller),
        });
    Ok(Err(Box::new(PartialObject {
        namespace,
        name,
        problem: truncate(&describe_error(&error)),
        node: node.filter(|_| !is_finished),
        relations,
    })))
}

pub fn into_object<W: Wire>(decoded: Decoded<W>, kind: Kind) -> Object {
    match decoded {
        Ok(object) => object.into_object(kind),
        Err(known) => Object::Unreadable(Unreadable { kind, known: *known }),
    }
}

/// `spec.replicas: invalid value: ...`
pub fn describe_error(error: &serde_path_to_error::Error<serde_json::Error>) -> String {
    let cause = without_position(error.inner());
    if error.path().iter().next().is_none() {
        cause
    } else {
        format!("{}: {cause}", error.path())
    }
}

pub fn without_position(error: &serde_json::Error) -> String {
    let (message, position) = (
        error.to_string(),
        format!(" at line {} column {}", error.line(), error.column()),
    );
    truncate(message.strip_suffix(&position).unwrap_or(&message))
}

/// Parsers quote what they found, however long it is.
pub fn truncate(text: &str) -> String {
    text.chars().take(300).collect()
}
