//! What the stored journal is known to say of each move. No pod is evicted or released before its record is stored.

use hashbrown::HashSet;

use super::{Allowed, Move, MovePhase, MoveTable, Mover, SurgeStep, replacement};
use crate::{
    api::{Intent, MoveRecord, RecordedPhase},
    cluster::{Cluster, OwnerKind, Pod},
    executor::{RequesterId, Step},
};

#[derive(Clone, Debug, Default)]
pub struct JournalState {
    /// What the journal says, whichever write turns out to be the last that was stored.
    stored: Option<StoredAs>,
    /// What the write that is under way says.
    writing: Option<StoredAs>,
    /// The move would start now, if the journal listed it.
    pub is_awaited: bool,
}

#[derive(Clone, Debug, PartialEq)]
enum StoredAs {
    Intended(Box<Intent>),
    Released,
    Undoing,
}

impl JournalState {
    pub fn stored_intent(&self) -> Option<&Intent> {
        match &self.stored {
            Some(StoredAs::Intended(intent)) => Some(intent),
            _ => None,
        }
    }

    /// Whether a surge's next step should wait for a write. A restored move can then tell its own eviction or undo
    /// from what someone else did to the pod.
    pub fn lags_behind(&self, phase: &MovePhase) -> bool {
        match phase {
            MovePhase::Surging(SurgeStep::Stable { .. }) => self.stored != Some(StoredAs::Released),
            MovePhase::Undoing => self.stored != Some(StoredAs::Undoing),
            _ => false,
        }
    }

    /// Until the answer comes, either journal may be the stored one, so only what both say can be relied on.
    pub fn begin_write(&mut self, record: Option<&MoveRecord>) {
        self.writing = record.and_then(|record| match (record.phase, &record.rollback) {
            (RecordedPhase::Intended, _) => Some(StoredAs::Intended(Box::new(record.intent.clone()?))),
            (RecordedPhase::Released, None) => Some(StoredAs::Released),
            (RecordedPhase::Released, Some(_)) => Some(StoredAs::Undoing),
            _ => None,
        });
        self.stored.take_if(|stored| self.writing.as_ref() != Some(stored));
        self.is_awaited = false;
    }

    /// While the journal cannot be stored, no further move starts.
    pub fn end_write(&mut self, is_stored: bool) {
        let written = self.writing.take();
        self.is_awaited = false;
        if is_stored {
            self.stored = written;
        } else {
            self.stored.take_if(|stored| matches!(stored, StoredAs::Intended(_)));
        }
    }
}

/// A requester has at most one write under way.
impl Mover {
    /// Whether some move cannot go on until the journal is stored.
    pub fn awaits_journal(&self, requester: &RequesterId) -> bool {
        let is_waiting = |moved: &Move| moved.journal.is_awaited || moved.journal.lags_behind(moved.phase());
        // A pod that the journal lists as Intended is reserved until a write leaves it out.
        let is_in_the_way = |uid: &str| {
            (self.table.queued(requester)).any(|queued| queued.uid() == uid && queued.journal.stored_intent().is_some())
        };
        let mut awaited =
            (self.table.all()).filter(|moved| moved.spec.is_requested && moved.is_queued() && !moved.is_of(requester));
        self.table.of(requester).any(is_waiting) || awaited.any(|moved| is_in_the_way(moved.uid()))
    }

    /// The records to store: those of the started moves, and then those of the moves that may start next or were approved.
    pub fn begin_journal_write(&mut self, step: &Step<'_>, allowed: Allowed) -> Vec<MoveRecord> {
        let requester = &step.requester.id;
        let cluster = step.cluster.ok().filter(|_| allowed == Allowed::Everything);
        let intended = match self.table.queued(requester).any(|queued| queued.journal.is_awaited) {
            true => self.admission.reserve_batch(&self.table, requester),
            false => (self.table.queued(requester))
                .filter_map(|queued| queued.journal.stored_intent().map(|_| queued.id))
                .collect(),
        };
        let busy: HashSet<String> = self.table.busy_pods(requester).map(str::to_owned).collect();
        let mut records = Vec::new();
        for moved in self.table.of_mut(requester) {
            let (order, record) = if moved.has_started() {
                (moved.record().start_order, Some(moved.journal_entry()))
            } else {
                let cluster = cluster.filter(|_| intended.contains(&moved.id) && !busy.contains(moved.uid()));
                let record = cluster.and_then(|cluster| intended_entry(moved, cluster));
                (u64::MAX, record.or_else(|| approved_entry(moved)))
            };
            moved.journal.begin_write(record.as_ref());
            records.extend(record.map(|record| (order, record)));
        }
        records.sort_by_key(|(order, _)| *order);
        let records: Vec<MoveRecord> = records.into_iter().map(|(_, record)| record).collect();
        let intended = records.iter().filter(|record| record.phase == RecordedPhase::Intended);
        (self.admission.reservations).begin_write(requester, &intended.map(|record| &*record.uid).collect());
        records
    }

    /// After an error the journal may or may not be stored.
    pub fn end_journal_write(&mut self, requester: &RequesterId, is_stored: bool) {
        (self.table.of_mut(requester)).for_each(|moved| moved.journal.end_write(is_stored));
        if is_stored {
            self.admission.reservations.free_unlisted(requester);
        }
    }
}

/// An approved pod is listed until it is evicted, even if it was given up, so that a resumed run tries it again.
fn approved_entry(unstarted: &Move) -> Option<MoveRecord> {
    let spec = &unstarted.spec;
    (spec.is_approved() && *unstarted.phase() != MovePhase::Withdrawn).then(|| MoveRecord {
        pod: spec.old.id.key(),
        uid: spec.old.id.uid.clone(),
        strategy: spec.strategy.clone(),
        goal: spec.goal.as_ref().map(|goal| goal.subject().to_owned()),
        method: spec.method,
        ..MoveRecord::default()
    })
}

/// The entry of a queued move that may start once it is stored.
fn intended_entry(queued: &Move, cluster: &Cluster) -> Option<MoveRecord> {
    // A restored move counts an Intended pod that has gone as its own eviction, and a plan may be older than that.
    queued.spec.old.id.find_running(cluster)?;
    let intent = replacement::intent(cluster, &queued.spec, queued.spec.old.pod.as_ref()?);
    Some(MoveRecord {
        phase: RecordedPhase::Intended,
        intent: Some(replacement::shortened(intent)),
        ..queued.journal_entry()
    })
}

/// Whether the stored journal lists the move, with an intent by which a restored move would find the right
/// replacement. That fails once the workload has a new pod that is not the replacement in one of the requester's moves.
pub fn is_recorded(table: &MoveTable, cluster: &Cluster, queued: &Move, pod: &Pod) -> bool {
    let (spec, Some(stored)) = (&queued.spec, queued.journal.stored_intent()) else {
        return false;
    };
    if stored.was_ready != pod.is_ready()
        || stored.ready_before_surge.is_some() != spec.is_surge()
        || stored.nominates != spec.is_nominated
    {
        return false;
    }
    // A pod that is down needs no replacement, and one that comes back under its name cannot be mistaken.
    if !stored.was_ready || (stored.owner.as_ref()).is_none_or(|owner| OwnerKind::of(&owner.kind).reuses_pod_name()) {
        return true;
    }
    let is_accounted_for = |pod: &Pod| {
        let mut moves = table.all();
        moves.any(|other| replacement::is_replacement_in(other, pod) && other.requester == queued.requester)
    };
    let mut siblings = spec.old.workload.iter().flat_map(|workload| cluster.pods_of(workload));
    siblings.all(|pod| !replacement::is_newer_than_intent(stored, pod) || is_accounted_for(pod))
}
