package snapshot

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"strconv"

	"github.com/apache/iceberg-go"
	"github.com/apache/iceberg-go/table"
	"github.com/google/uuid"

	"github.com/driftgate/driftgate/sinks"
	"github.com/driftgate/driftgate/sinks/iceberg/internal/catalog"
)

// Staged is a snapshot whose files are all written, and which is not yet in its table.
// Its JSON is stored, so that another process can finish the commit.
type Staged struct {
	Name     sinks.Name     `json:"name"`
	UUID     uuid.UUID      `json:"uuid"`
	Snapshot table.Snapshot `json:"snapshot"`
	// Schemas are added in turn to a table whose schema is BaseSchema, and the last becomes current.
	Schemas    []*iceberg.Schema `json:"schemas,omitempty"`
	BaseSchema int               `json:"base_schema"`
	// BaseMark tells the sink's last change to the table before this one.
	BaseMark int64 `json:"base_mark"`

	// Table is the version that the snapshot follows.
	Table   *catalog.Table `json:"-"`
	options Options
	// keepsRows marks a snapshot that is none of the sink's changes to the rows or the schema.
	keepsRows bool
}

// Stage writes the deletes and the manifests of a change.
func (d *Draft) Stage(ctx context.Context) (*Staged, error) { return d.stage(ctx, false) }

// StageRewrite is Stage for a draft that has only moved rows to other files.
func (d *Draft) StageRewrite(ctx context.Context) (*Staged, error) { return d.stage(ctx, true) }

func (d *Draft) stage(ctx context.Context, keepsRows bool) (*Staged, error) {
	data, staying := d.dataDelta()
	deletes, err := d.writeDeletes(ctx, staying)
	if err != nil {
		return nil, err
	}
	s := newStaged(d.Table, d.id, d.options, keepsRows, d.summarize(data, deletes, keepsRows))
	if d.NextFieldID() > max(d.Table.LastColumnID(), d.schema.HighestFieldID())+1 {
		s.Schemas = append(s.Schemas, d.widest) // A field that came and went may be in files, so its id must not be used again.
	}
	if len(s.Schemas) > 0 || !d.schema.Equals(d.Table.CurrentSchema()) {
		s.Schemas = append(s.Schemas, d.schema)
		changed, err := table.UpdateTableMetadata(d.Table.Metadata, append(s.schemaUpdates(), table.NewSetCurrentSchemaUpdate(-1)), "")
		if err != nil {
			return nil, &sinks.BlockedError{Reason: fmt.Sprintf("%s cannot have that schema: %v", d.Table.Name, err)}
		}
		d.schema.ID = changed.CurrentSchema().ID
		s.Snapshot.SchemaID = &d.schema.ID
	}
	dataManifests, err := d.writeManifests(iceberg.ManifestContentData, data)
	if err != nil {
		return nil, err
	}
	deleteManifests, err := d.writeManifests(iceberg.ManifestContentDeletes, deletes)
	if err != nil {
		return nil, err
	}
	s.Snapshot.ManifestList = d.newPath(d.Table.MetadataFolder(), "list.avro")
	return s, writeList(d.Table, d.files, &s.Snapshot, append(dataManifests, deleteManifests...))
}

// dataDelta leaves out the files that have no row left.
func (d *Draft) dataDelta() (change delta, staying []*File) {
	change.removed = map[entryID]bool{}
	for _, f := range d.Files() {
		isNew := d.Base.File(f.Path) == nil
		switch rows := d.deleted[f.Path]; {
		case rows == nil || int64(rows.GetCardinality()) < f.LiveRows():
			if staying = append(staying, f); isNew {
				change.added = append(change.added, f.data)
			}
		case isNew:
			_ = d.files.Remove(f.Path) // A sweep finds what is left.
		default:
			change.removed[idOf(f.data)] = true
		}
	}
	return change, staying
}

func newStaged(t *catalog.Table, id int64, options Options, keepsRows bool, summary *table.Summary) *Staged {
	schema := t.CurrentSchema().ID
	mark, _ := markIn(t.Properties())
	s := &Staged{
		Name: t.Name, UUID: t.TableUUID(), BaseSchema: schema, BaseMark: mark, Table: t, options: options, keepsRows: keepsRows,
		Snapshot: table.Snapshot{SnapshotID: id, Summary: summary, SchemaID: &schema},
	}
	if head := t.Head(); head != 0 {
		s.Snapshot.ParentSnapshotID = &head
	}
	return s
}

// Fence stages a snapshot that changes nothing. Once it is committed, no change that began before it can be.
// It reads no manifest, and so works on any table.
func Fence(ctx context.Context, t *catalog.Table, options Options) (*Staged, error) {
	files, err := t.Files(ctx)
	if err != nil {
		return nil, err
	}
	var manifests []iceberg.ManifestFile
	if current := t.CurrentSnapshot(); current != nil {
		if manifests, err = readList(files, current.ManifestList); err != nil {
			return nil, err
		}
	}
	s := newStaged(t, newID(), options, true, sameTotals(t))
	s.Snapshot.ManifestList = t.MetadataFolder() + "/" + fileName(t, options.Epoch, "list.avro")
	return s, writeList(t, files, &s.Snapshot, manifests)
}

// Change returns the commit of the snapshot, with some of the table's properties.
func (s *Staged) Change(properties iceberg.Properties) catalog.Change {
	t := s.Table
	properties = maps.Collect(maps.All(properties))
	mark := strconv.FormatInt(heldMark(t), 10)
	if !s.keepsRows {
		mark = strconv.FormatInt(s.Snapshot.SequenceNumber, 10)
		properties[markKey] = mark
	}
	maps.Copy(s.Snapshot.Summary.Properties, iceberg.Properties{markKey: mark, epochKey: strconv.FormatInt(s.options.Epoch, 10)})

	updates := s.schemaUpdates()
	if len(updates) > 0 {
		updates = append(updates, table.NewSetCurrentSchemaUpdate(*s.Snapshot.SchemaID))
	}
	var main table.SnapshotRef
	if t.Head() != 0 {
		main = t.Ref()
	}
	updates = append(updates, table.NewAddSnapshotUpdate(&s.Snapshot), table.NewSetSnapshotRefUpdate(table.MainBranch, s.Snapshot.SnapshotID, table.BranchRef,
		orZero(main.MaxRefAgeMs), orZero(main.MaxSnapshotAgeMs), orZero(main.MinSnapshotsToKeep)))
	if len(properties) > 0 {
		updates = append(updates, table.NewSetPropertiesUpdate(properties))
	}
	besides := s.options
	besides.KeepSnapshots--
	return catalog.Change{Table: t, Updates: append(updates, Expiry(t, besides)...)}
}

func orZero[T int | int64](n *T) T { return *cmp.Or(n, new(T)) }

func (s *Staged) schemaUpdates() (updates []table.Update) {
	for _, schema := range s.Schemas {
		// The library numbers the schema that it is given, so each use gets a copy.
		updates = append(updates, table.NewAddSchemaUpdate(iceberg.NewSchemaWithIdentifiers(schema.ID, schema.IdentifierFieldIDs, schema.Fields()...)))
	}
	return updates
}

// IsDue reports whether a table is the snapshot's, and has had neither this change nor a later one.
func (s *Staged) IsDue(t *catalog.Table) bool {
	mark, _ := markIn(t.Properties())
	return t.TableUUID() == s.UUID && mark == s.BaseMark
}

// Resume returns the commit of a stored snapshot to its table as that is now. The snapshot keeps its parent,
// so what another engine has committed since is rolled back: its files may lack rows that the snapshot deletes.
// If the snapshot can no longer be had, the commit only makes CheckCurrent fail.
func (s *Staged) Resume(ctx context.Context, t *catalog.Table, options Options, properties iceberg.Properties) (catalog.Change, error) {
	files, err := t.Files(ctx)
	if err != nil {
		return catalog.Change{}, err
	}
	manifests, err := readList(files, s.Snapshot.ManifestList)
	parent := s.Snapshot.ParentSnapshotID
	if errors.Is(err, fs.ErrNotExist) || parent != nil && t.SnapshotByID(*parent) == nil || len(s.Schemas) > 0 && t.CurrentSchema().ID != s.BaseSchema {
		lost := table.NewSetPropertiesUpdate(iceberg.Properties{markKey: strconv.FormatInt(max(t.LastSequenceNumber(), s.BaseMark)+1, 10)})
		return catalog.Change{Table: t, Updates: []table.Update{lost, table.NewSetPropertiesUpdate(properties)}}, nil
	} else if err != nil {
		return catalog.Change{}, err
	}
	for i, m := range manifests {
		if m.SnapshotID() == s.Snapshot.SnapshotID {
			manifests[i] = unplaced(m)
		}
	}
	resumed := *s
	resumed.Table, resumed.options = t, options
	resumed.Snapshot.ManifestList = t.MetadataFolder() + "/" + fileName(t, options.Epoch, "list.avro")
	if err := writeList(t, files, &resumed.Snapshot, manifests); err != nil {
		return catalog.Change{}, err
	}
	return resumed.Change(properties), nil
}

// Missed reports whether a later version of the table proves that the snapshot was not committed.
func (s *Staged) Missed(t *catalog.Table) bool {
	if t.SnapshotByID(s.Snapshot.SnapshotID) != nil {
		return false
	}
	for later := range t.Ancestry {
		if orZero(later.ParentSnapshotID) == s.Table.Head() {
			return true
		}
	}
	return t.Head() == s.Table.Head()
}
