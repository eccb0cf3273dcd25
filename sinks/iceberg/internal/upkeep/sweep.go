package upkeep

import (
	"context"
	"errors"
	"io"
	"io/fs"
	"path"
	"strings"
	"time"

	"github.com/apache/iceberg-go/table"
	"github.com/tidwall/gjson"
	"golang.org/x/sync/errgroup"

	"github.com/driftgate/driftgate/sinks"
	"github.com/driftgate/driftgate/sinks/iceberg/internal/catalog"
	"github.com/driftgate/driftgate/sinks/iceberg/internal/ledger"
	"github.com/driftgate/driftgate/sinks/iceberg/internal/snapshot"
)

// sweeper removes the files that no snapshot needs: the sink's own, and others' once their snapshots have expired.
// It leaves alone what another engine has written and not committed.
type sweeper struct {
	// reachable is what the last sweep found in use, and doomed what it found unused but spared for readers.
	reachable, doomed map[string]string
}

// sweep lists first, and checks the lease last. So no file that it sees is a later owner's, and none was committed unseen.
func (s *sweeper) sweep(ctx context.Context, l *ledger.Ledger, lease sinks.Lease, t *catalog.Table, ripe bool) error {
	files, err := t.Files(ctx)
	if err != nil {
		return err
	}
	listed, err := list(files, t.DataFolder(), t.MetadataFolder())
	if err != nil {
		return err
	}
	now, err := l.Catalog.Load(ctx, t.Name)
	if now == nil || err != nil || now.TableUUID() != t.TableUUID() {
		return err
	}
	if _, err := l.Open(ctx, ledger.Origin{Lease: lease}); err != nil {
		return err
	}
	reachable, err := snapshot.Reachable(now, files)
	if err != nil {
		return err
	}
	oldest := &table.Snapshot{}
	for oldest = range now.Ancestry {
	}
	abandoned, expired := classify(now, lease.Epoch, oldest.SequenceNumber, listed, reachable)
	for _, earlier := range []map[string]string{s.reachable, s.doomed} {
		for name, file := range earlier {
			if _, used := reachable[name]; !used {
				expired[name] = file
			}
		}
	}
	if !l.Options(t.Name, lease.Epoch).Maintain {
		clear(expired)
	}
	// A query that began before the oldest snapshot has had its time too.
	overdue := time.Since(time.UnixMilli(oldest.TimestampMs)) > grace
	for name, file := range expired {
		if _, seen := s.doomed[name]; overdue || seen && ripe {
			abandoned = append(abandoned, file)
			delete(expired, name)
		}
	}
	if err := remove(files, append(abandoned, strayMetadata(now, files, listed)...)); err != nil {
		return err
	}
	s.reachable, s.doomed = reachable, expired
	return nil
}

// classify sorts the sink's unused files into those that no commit took, and those that a query may still be reading.
// The files of an earlier epoch are safe to judge once this one has committed. The others may be a transaction's.
func classify(t *catalog.Table, epoch, oldest int64, listed, reachable map[string]string) (abandoned []string, expired map[string]string) {
	expired, fenced := map[string]string{}, snapshot.HeadEpoch(t) == epoch
	for name, file := range listed {
		_, used := reachable[name]
		switch origin, own := snapshot.OriginOf(t, name); {
		case used || !own:
		case origin.Sequence < oldest:
			expired[name] = file
		case origin.Epoch < epoch && fenced:
			abandoned = append(abandoned, file)
		}
	}
	return abandoned, expired
}

// strayMetadata finds the metadata files of commits that were cut short, in a table that asks to have old ones removed.
func strayMetadata(t *catalog.Table, files catalog.Files, listed map[string]string) (stray []string) {
	if !t.Properties().GetBool(table.MetadataDeleteAfterCommitEnabledKey, false) {
		return nil
	}
	logged := map[string]bool{path.Base(t.MetadataFile): true}
	for entry := range t.PreviousFiles() {
		logged[path.Base(entry.MetadataFile)] = true
	}
	for name, file := range listed {
		version := catalog.MetadataVersion(name)
		if !strings.HasSuffix(name, ".metadata.json") || logged[name] || version == 0 || version > catalog.MetadataVersion(t.MetadataFile) {
			continue
		}
		// One that cannot be read is left, as it may be another table's.
		if content, _ := readFile(files, file); gjson.GetBytes(content, "table-uuid").Str == t.TableUUID().String() {
			stray = append(stray, file)
		}
	}
	return stray
}

func readFile(files catalog.Files, file string) ([]byte, error) {
	in, err := files.Open(file)
	if err != nil {
		return nil, err
	}
	defer in.Close()
	return io.ReadAll(in)
}

// list returns the paths in some folders by their base names, which do not depend on how a location is spelt.
func list(files catalog.Files, folders ...string) (map[string]string, error) {
	listed := map[string]string{}
	for _, folder := range folders {
		err := files.WalkDir(folder, func(file string, entry fs.DirEntry, err error) error {
			if err == nil && !entry.IsDir() {
				listed[path.Base(file)] = file
			}
			return err
		})
		if err != nil && !errors.Is(err, fs.ErrNotExist) {
			return nil, err
		}
	}
	return listed, nil
}

func remove(files catalog.Files, paths []string) error {
	var group errgroup.Group
	group.SetLimit(8)
	for _, file := range paths {
		group.Go(func() error {
			if err := files.Remove(file); !errors.Is(err, fs.ErrNotExist) {
				return err
			}
			return nil
		})
	}
	return group.Wait()
}
