// Package control is driftgate's control topic: its messages, the state that
// they add up to, and a follower that keeps that state current.
package control

import (
	"cmp"
	"encoding/json"
	"time"

	"github.com/driftgate/driftgate/processor/policy"
	"github.com/driftgate/driftgate/schemas"
)

// Version is the format of the messages that this release writes and understands.
const Version = 1

// Type says what a message is.
type Type string

// Commands, which operators write. Each gets an answer.
const (
	Pause   Type = "pause"
	Resume  Type = "resume"
	Allow   Type = "allow"
	Revoke  Type = "revoke"
	Replay  Type = "replay"
	Rebuild Type = "rebuild"
	Accept  Type = "accept"
	// Verify asks a table's owner to compare it with its source or, with a Verification, to take in that result.
	Verify Type = "verify"
	// Discard gives up dead letters, and Prune drops Leftovers. Remove forgets a table whose destination is gone.
	Discard Type = "discard"
	Prune   Type = "prune"
	Remove  Type = "remove"
)

// Reports, which members write.
const (
	// SchemaDrift lists the changes of one new schema, with the verdict on each.
	SchemaDrift Type = "schema_drift"
	// Stop holds a table or a pipeline until a successful Answer names it.
	Stop Type = "stop"
	// Answer is the outcome of a command, for one stop or table.
	Answer Type = "answer"
	// Notice tells of something that stops nothing; its Reason says what.
	Notice Type = "notice"
	// TableStatus replaces what was last said of a table's health.
	TableStatus Type = "table_status"
	// Joined gives a member's policy hash. A pipeline's first one lists the tables present then.
	Joined Type = "joined"
	// Outage says that a member cannot reach a Component or, with no Summary, that it can again.
	Outage Type = "outage"
	// Ack says that a member of another Group has obeyed a Stop.
	Ack Type = "ack"
	// Checkpoint keeps a table's accepted shape, for a gate with no sink.
	Checkpoint Type = "checkpoint"
	// Alerted says that the alert with this message's ID was delivered.
	Alerted Type = "alerted"
	// Malformed stands for bytes on the topic that are no valid message. Nobody writes it.
	Malformed Type = "malformed"
)

// Reason is the stable code of a stop or a notice.
type Reason string

// The reasons for a stop.
const (
	ReasonSchemaDrift Reason = "SCHEMA_DRIFT"
	ReasonBadRecord   Reason = "BAD_RECORD"
	ReasonDataGap     Reason = "DATA_GAP"
	ReasonStateLost   Reason = "STATE_LOST"
	// ReasonConfig is a configuration that contradicts what is stored or what a topic holds.
	ReasonConfig Reason = "CONFIG_CONFLICT"
	ReasonManual Reason = "MANUAL"
	// ReasonVersion is a message of a newer format, which may be a stop.
	ReasonVersion Reason = "UNKNOWN_VERSION"
)

// The reasons for a notice, besides ReasonBadRecord for rejected records and ReasonDataGap for an accepted gap.
const (
	ReasonSourceReset Reason = "SOURCE_RESET"
	ReasonNoKey       Reason = "NO_KEY"
	ReasonLastOfKey   Reason = "LAST_OF_KEY"
	ReasonUnknownType Reason = "UNKNOWN_TYPE"
	ReasonFileLoaded  Reason = "FILE_LOADED"
	ReasonRebuilt     Reason = "TABLE_REBUILT"
	ReasonRetention   Reason = "RETENTION_NEAR"
	// ReasonDiverged says that a table differs from its source. ReasonRepaired and ReasonEqual say that it does no more.
	ReasonDiverged Reason = "TABLE_DIVERGED"
	ReasonRepaired Reason = "TABLE_REPAIRED"
	ReasonEqual    Reason = "TABLE_EQUAL"
	// ReasonSilent begins a connector's silence, and ReasonSilenceEnded ends it.
	ReasonSilent       Reason = "SOURCE_SILENT"
	ReasonSilenceEnded Reason = "SILENCE_ENDED"
	// ReasonReconfigured tells of DDL that a change of the configuration has brought about.
	ReasonReconfigured Reason = "TABLE_RECONFIGURED"
	// ReasonTableRemoved and ReasonPipelineRemoved say that the warehouse has forgotten one. The State then forgets it too.
	ReasonTableRemoved    Reason = "TABLE_REMOVED"
	ReasonPipelineRemoved Reason = "PIPELINE_REMOVED"
)

// Message is one entry of the control topic. Each Type uses a few of the fields.
type Message struct {
	V    int  `json:"v"`
	Type Type `json:"type"`
	// ID makes a message safe to repeat: only the first with an ID counts.
	ID       string `json:"id,omitempty"`
	Pipeline string `json:"pipeline"`
	// Table is the source table, as schema.table; in an Allow, a glob.
	Table string `json:"table,omitempty"`
	// TableID is the table's name in the bookkeeping, where that is not Table.
	TableID string `json:"table_id,omitempty"`
	// By names the operator or the member that wrote the message.
	By string `json:"by,omitempty"`
	// Offset and Time are the log's own. What a writer puts in them is ignored.
	Offset int64     `json:"offset,omitempty"`
	Time   time.Time `json:"time,omitzero"`

	Reason  Reason `json:"reason,omitempty"`
	Summary string `json:"summary,omitempty"`
	// Action is the verdict on a SchemaDrift as a whole, or a Stop's Pause or Fail.
	Action  policy.Action `json:"action,omitempty"`
	Changes []Change      `json:"changes,omitempty"`
	Record  *Origin       `json:"record,omitempty"`
	// DDL is what was run or, for a dry run, would be.
	DDL []string `json:"ddl,omitempty"`

	// Drift is the ID of the SchemaDrift behind a Stop.
	Drift string       `json:"drift,omitempty"`
	Scope policy.Scope `json:"scope,omitempty"`
	// Groups are the other consumer groups that a Stop or Pause holds.
	Groups []string `json:"groups,omitempty"`
	// Choices are the ways out of a Stop, the likeliest first.
	Choices    []Choice `json:"choices,omitempty"`
	PolicyHash string   `json:"policy_hash,omitempty"`

	Resolution
	// Stops limits a Resume to these stops.
	Stops []string `json:"stops,omitempty"`
	// All lets the choices of a Resume apply to several tables.
	All bool `json:"all,omitempty"`
	// Rules are the kinds of change that an Allow approves, and Approved the single changes. Until is for how long.
	Rules    policy.Rules `json:"rules,omitempty"`
	Approved []Approved   `json:"approved,omitempty"`
	Until    time.Time    `json:"until,omitzero"`
	// Decision is the ID of what a Revoke takes back.
	Decision string `json:"decision,omitempty"`
	// FromSnapshot makes a Rebuild wait for an incremental snapshot instead of
	// reading the topic again, and Finish makes it swap the new copy in now.
	FromSnapshot bool `json:"from_snapshot,omitempty"`
	Finish       bool `json:"finish,omitempty"`
	// Fill and Prune, with Rename, are how an Accept mends a table's rows: a value for
	// those from before each column was added, and the removal of those that a snapshot lacks.
	Fill  map[string]string `json:"fill,omitempty"`
	Prune bool              `json:"prune,omitempty"`
	// Leftovers are the old copies and columns that a Prune drops, as schema.table and schema.table.column.
	Leftovers []string `json:"leftovers,omitempty"`
	// Repair makes a Verify write the rows that differ.
	Repair       bool          `json:"repair,omitempty"`
	Verification *Verification `json:"verification,omitempty"`

	// Command is the offset of the command that an Answer is to.
	Command *int64 `json:"command,omitempty"`
	// Stop is the ID of the stop that an Answer or Ack is about.
	Stop    string  `json:"stop,omitempty"`
	Outcome Outcome `json:"outcome,omitempty"`

	Health    *Health         `json:"health,omitempty"`
	Tables    []string        `json:"tables,omitempty"`
	Group     string          `json:"group,omitempty"`
	Component string          `json:"component,omitempty"`
	State     json.RawMessage `json:"state,omitempty"`
}

// TableKey returns the name of the message's table in the bookkeeping.
func (m Message) TableKey() string { return cmp.Or(m.TableID, m.Table) }

// Outcome is what became of a command.
type Outcome string

// The outcomes. Only Done lifts a stop.
const (
	Done    Outcome = "done"
	Refused Outcome = "refused"
	// Parked narrows a stop to its own table.
	Parked Outcome = "parked"
	// Planned is the outcome of a dry run that would succeed.
	Planned Outcome = "planned"
)

// Change is one change to a table, and the verdict on it.
type Change struct {
	Kind   schemas.ChangeKind `json:"kind"`
	Column string             `json:"column,omitempty"`
	// From and To are the column's types.
	From   string        `json:"from,omitempty"`
	To     string        `json:"to,omitempty"`
	Action policy.Action `json:"action"`
	// Rule names the setting or the fact that gave the action.
	Rule string `json:"rule,omitempty"`
	// RenamedTo names the column that this dropped one seems to have become.
	RenamedTo string `json:"renamed_to,omitempty"`
	Detail    string `json:"detail,omitempty"`
}

// Approved is one change that a migration will make. Its Action is taken where the policy would block it, and a rename's always.
type Approved struct {
	Table string `json:"table"`
	Change
	// Fill is an added column's default. The earlier rows have it, unless Unfilled says that they hold NULL.
	Fill     *string `json:"fill,omitempty"`
	Unfilled bool    `json:"unfilled,omitempty"`
}

// Origin is a record's place in Kafka.
type Origin struct {
	Topic     string `json:"topic"`
	Partition int32  `json:"partition"`
	Offset    int64  `json:"offset"`
}

// Choice is one way out of a stop.
type Choice struct {
	// Command is ready for a POSIX shell.
	Command string   `json:"command"`
	Effect  string   `json:"effect"`
	DDL     []string `json:"ddl,omitempty"`
}

// Health is what an operator must know of a table that flows.
type Health struct {
	Destination string `json:"destination,omitempty"`
	// DeadLetters counts the rejected records that still matter. Any make the table degraded.
	DeadLetters int `json:"dead_letters,omitempty"`
	// Incomplete says why the table may differ from its source, and how to mend that.
	Incomplete []string `json:"incomplete,omitempty"`
	// Doubts are those of the reasons that an Accept can end.
	Doubts     []Doubt    `json:"doubts,omitempty"`
	Decisions  []Decision `json:"decisions,omitempty"`
	Rebuilding bool       `json:"rebuilding,omitempty"`
	// Snapshot is set during a rebuild from a snapshot.
	Snapshot *SnapshotProgress `json:"snapshot,omitempty"`
	// Verification is the last comparison with the source that had a result, and Diverged is set while the table is known to differ.
	Verification *Verification `json:"verification,omitempty"`
	Diverged     bool          `json:"diverged,omitempty"`
	// Verifying is set during a long comparison, and Unverified says why the last one had no result.
	Verifying  *VerificationProgress `json:"verifying,omitempty"`
	Unverified string                `json:"unverified,omitempty"`
	// Topics has the id of each topic that has fed the table, so that a member notices one that was deleted while none ran.
	Topics map[string]string `json:"topics,omitempty"`
}

// Doubt is a reason to think that a table differs from its source.
type Doubt struct {
	Summary string `json:"summary"`
	// Choices are its ways out, the likeliest first.
	Choices []Choice `json:"choices"`
}

// SnapshotProgress is how far a rebuild from a snapshot has got.
type SnapshotProgress struct {
	// Rows counts the snapshot's rows that the new copy has got.
	Rows int `json:"rows"`
	// OldRows counts the rows of the old copy, or is -1 where the sink cannot.
	OldRows int64 `json:"old_rows"`
}

// Decision is a standing decision, which a Revoke can take back.
type Decision struct {
	ID      string `json:"id"`
	Summary string `json:"summary"`
}
