package stack

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strconv"

	"github.com/driftgate/driftgate/internal/testenv/stack/child"
)

// The store's login.
const (
	StoreUser     = "driftgate"
	StorePassword = "secret-of-the-store"
)

// Lake is Iceberg's own REST catalog, with its tables in MinIO.
type Lake struct {
	// Store is MinIO, and the embedded server is the catalog.
	Store *Store
	server
	port int
}

// Store is MinIO, with one bucket.
type Store struct {
	server
	port int
}

// Warehouse is where the catalog puts its tables.
const Warehouse = "s3://lake/warehouse"

// StartLake starts both servers. The caller closes each.
func StartLake() (*Lake, error) {
	l := &Lake{Store: &Store{}}
	var err, storeErr error
	l.port, err = child.FreePort()
	l.Store.port, storeErr = child.FreePort()
	if err := errors.Join(err, storeErr); err != nil {
		return nil, err
	}
	if err := l.Store.open("minio", l.Store.Start); err != nil {
		return nil, err
	}
	if err := l.open("iceberg", l.Start); err != nil {
		return nil, errors.Join(err, l.Store.Close())
	}
	return l, nil
}

// URL returns the catalog's.
func (l *Lake) URL() string { return "http://" + child.Address(l.port) }

// Properties tells any Iceberg client how to reach the store.
func (l *Lake) Properties() map[string]string {
	return map[string]string{
		"s3.endpoint": l.Store.URL(), "s3.access-key-id": StoreUser, "s3.secret-access-key": StorePassword,
		"s3.path-style-access": "true", "s3.region": "us-east-1", "client.region": "us-east-1",
	}
}

// Start starts a killed catalog again.
func (l *Lake) Start() error {
	args := []string{strconv.Itoa(l.port), "uri=jdbc:sqlite:catalog.db?synchronous=OFF", "clients=1", "warehouse=" + Warehouse, "io-impl=org.apache.iceberg.aws.s3.S3FileIO"}
	for key, value := range l.Properties() {
		args = append(args, key+"="+value)
	}
	cmd, err := icebergProgram("Catalog.java", args...)
	if err == nil {
		err = l.launch(cmd)
	}
	if err != nil {
		return err
	}
	return l.awaitOK(l.URL() + "/v1/config")
}

// icebergProgram returns the command for one of the Java programs here.
func icebergProgram(name string, args ...string) (*exec.Cmd, error) {
	cmd, err := java("iceberg", []string{"-XX:TieredStopAtLevel=1", "-XX:+UseSerialGC", "-Xmx1g", "-Dfile.encoding=UTF-8", "-Dorg.slf4j.simpleLogger.log.org.apache.iceberg.rest.RESTCatalogServlet=off"}, lakeProgram(name), args...)
	if err == nil {
		cmd.Env = append(os.Environ(), "AWS_EC2_METADATA_DISABLED=true", "LC_ALL=C.UTF-8")
	}
	return cmd, err
}

func lakeProgram(name string) string {
	_, here, _, _ := runtime.Caller(0)
	return filepath.Join(filepath.Dir(here), "lake", name)
}

// URL returns the store's.
func (s *Store) URL() string { return "http://" + child.Address(s.port) }

// Start starts a killed store again.
func (s *Store) Start() error {
	folder, err := installed("minio")
	if err != nil {
		return err
	}
	if err := os.MkdirAll(s.path("data/lake"), 0o700); err != nil { // A folder there is a bucket.
		return err
	}
	cmd := exec.Command(filepath.Join(folder, "bin", "minio"), "server", "--quiet", "--address", child.Address(s.port), "--certs-dir", "certs", "data")
	cmd.Env = append(os.Environ(), "MINIO_UPDATE=off", "MINIO_BROWSER=off", "MINIO_ROOT_USER="+StoreUser, "MINIO_ROOT_PASSWORD="+StorePassword)
	if err := s.launch(cmd); err != nil {
		return err
	}
	return s.awaitOK(s.URL() + "/minio/health/cluster")
}

func (s *server) awaitOK(url string) error {
	return s.process.Await(startLimit, func(ctx context.Context) error {
		request, err := http.NewRequestWithContext(ctx, http.MethodGet, url, nil)
		if err != nil {
			return err
		}
		request.Close = true
		response, err := http.DefaultClient.Do(request)
		if err != nil {
			return err
		}
		if response.Body.Close(); response.StatusCode != http.StatusOK {
			return fmt.Errorf("%s answers %s", url, response.Status)
		}
		return nil
	})
}
