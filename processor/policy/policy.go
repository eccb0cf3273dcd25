package policy

import (
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"

	"github.com/driftgate/driftgate/schemas"
)

// Policy is one pipeline's drift policy. The zero Policy is the default one.
// Where a table is named, as schema.table, * and ? match as in a shell.
type Policy struct {
	Settings `yaml:",inline"`
	// ExcludeColumns lists, by table, the columns that never reach the destination.
	ExcludeColumns map[string][]string `yaml:"exclude_columns" json:"exclude_columns,omitempty"`
	// MaskColumns lists, by table, the columns that land as keyed digests of their values.
	MaskColumns map[string][]string `yaml:"mask_columns" json:"mask_columns,omitempty"`
	// ExcludeTables lists the tables that are not read.
	ExcludeTables []string `yaml:"exclude_tables" json:"exclude_tables,omitempty"`
	// Tables overrides the settings. Of several that match, the more exact name wins.
	Tables map[string]Override `yaml:"tables" json:"tables,omitempty"`
}

// Settings can be given for a pipeline and again for a table. What is left zero is inherited.
type Settings struct {
	Mode  Mode  `yaml:"schema_drift_mode" json:"schema_drift_mode,omitempty"`
	Rules Rules `yaml:"rules" json:"rules,omitempty"`
	// OnBadRecord is Pause (the default), Reject or Fail.
	OnBadRecord Action `yaml:"on_bad_record" json:"on_bad_record,omitempty"`
	PauseScope  Scope  `yaml:"pause_scope" json:"pause_scope,omitempty"`
	// Destination is a template of {schema}, {table}, {db} and {topic}; by default {schema}.{table}.
	Destination string    `yaml:"destination" json:"destination,omitempty"`
	WriteMode   WriteMode `yaml:"write_mode" json:"write_mode,omitempty"`
	Nested      Nested    `yaml:"nested" json:"nested,omitzero"`
	// LockPolicy records a table's policy when it is created, and refuses any other later.
	LockPolicy *bool `yaml:"lock_policy" json:"lock_policy,omitempty"`
	// SyncedAt gives a table the column _dg_synced_at, or takes it away. With nil a new table has it, and a stored one stays as it is.
	SyncedAt *bool `yaml:"synced_at" json:"synced_at,omitempty"`
}

// Override is the policy of the tables that match one name.
type Override struct {
	Settings `yaml:",inline"`
	// Renames maps old column names to new ones, which are then applied with no stop.
	Renames map[string]string `yaml:"renames" json:"renames,omitempty"`
	// Key names the columns that rows are found by, where the records have no key, or not the one that a delete carries.
	Key []string `yaml:"key" json:"key,omitempty"`
	// Shards is an anchored regular expression for the topics that together feed this table.
	Shards string `yaml:"shards" json:"shards,omitempty"`
}

// Rules changes single cells of a mode.
type Rules map[schemas.ChangeKind]Action

// Scope says how much a stop holds.
type Scope string

// The scopes.
const (
	ScopePipeline Scope = "pipeline"
	ScopeTable    Scope = "table"
)

// WriteMode says how records become rows.
type WriteMode string

// The write modes.
const (
	// Upsert keeps the current row of each key.
	Upsert WriteMode = "upsert"
	// SoftDelete is Upsert, with deleted rows kept and marked.
	SoftDelete WriteMode = "soft_delete"
	// Append keeps a row for each record.
	Append WriteMode = "append"
)

// Nested says how record and array fields are stored, from when they are first seen.
type Nested struct {
	// Objects is Preserve (the default) or Flatten.
	Objects Layout `yaml:"objects" json:"objects,omitempty"`
	// Arrays is Preserve (the default), Normalize or Native.
	Arrays Layout `yaml:"arrays" json:"arrays,omitempty"`
	// Fields sets single fields, by a path such as address.geo.
	Fields map[string]Layout `yaml:"fields" json:"fields,omitempty"`
}

// Layout is a way to store a nested field.
type Layout string

// The layouts.
const (
	// Preserve stores the field as one JSON column.
	Preserve Layout = "preserve"
	// Flatten stores a record as columns named parent_child.
	Flatten Layout = "flatten"
	// Normalize stores an array as a child table.
	Normalize Layout = "normalize"
	// Native stores an array of scalars as the warehouse's own array, and any other as Preserve does.
	Native Layout = "native"
)

// Hash is a short digest that is the same for the same policy.
func (p Policy) Hash() string {
	text, _ := json.Marshal(p) // strings, maps and slices always encode
	sum := sha256.Sum256(text)
	return hex.EncodeToString(sum[:6])
}
