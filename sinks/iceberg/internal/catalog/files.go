package catalog

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"

	iceio "github.com/apache/iceberg-go/io"
)

// Files is a table's storage. A file that was closed without an error is durable.
type Files interface {
	iceio.WriteFileIO
	iceio.ListableIO
}

// localFiles adds to the library's local files the syncs that it leaves out. Without
// them a power cut could leave the catalog pointing to files that are empty.
type localFiles struct{ iceio.LocalFS }

func (l localFiles) Create(name string) (iceio.FileWriter, error) {
	created, err := l.LocalFS.Create(name)
	if err != nil {
		return nil, err
	}
	return syncedFile{created.(*os.File)}, nil
}

func (l localFiles) WriteFile(name string, content []byte) error {
	file, err := l.Create(name)
	if err != nil {
		return err
	}
	_, err = file.Write(content)
	return errors.Join(err, file.Close())
}

type syncedFile struct{ *os.File }

func (f syncedFile) Close() error {
	return errors.Join(f.Sync(), f.File.Close(), syncFolder(filepath.Dir(f.Name())))
}

func syncFolder(path string) error {
	folder, err := os.Open(path)
	if err != nil {
		return err
	}
	return errors.Join(folder.Sync(), folder.Close())
}

// makeFolder makes a folder and its parents, durably.
func makeFolder(path string) error {
	err := os.Mkdir(path, 0o755)
	if errors.Is(err, fs.ErrNotExist) {
		if err = makeFolder(filepath.Dir(path)); err == nil {
			err = os.Mkdir(path, 0o755)
		}
	}
	if err != nil && !errors.Is(err, fs.ErrExist) {
		return err
	}
	return syncFolder(filepath.Dir(path))
}
