package config

import (
	"cmp"
	"fmt"
	"reflect"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/dustin/go-humanize"
)

// Sink names a warehouse.
type Sink struct {
	Type string `yaml:"type" required:"true" enum:"duckdb,postgres,iceberg,snowflake,bigquery,none" doc:"The kind of warehouse; none for a pipeline that your own program runs."`
	Path string `yaml:"path" path:"true" doc:"For duckdb: the database file. For iceberg: a folder for the tables and an embedded catalog."`
	DSN  Secret `yaml:"dsn" doc:"For postgres: a connection URL or key=value string. For snowflake: the driver's own form, instead of the other keys."`

	Account           string   `yaml:"account" doc:"For snowflake: the account identifier, such as myorg-myaccount."`
	User              string   `yaml:"user" doc:"For snowflake: who logs in."`
	Database          string   `yaml:"database" doc:"For snowflake: the database of the destinations and the bookkeeping."`
	Warehouse         string   `yaml:"warehouse" doc:"For snowflake: the virtual warehouse. Default: the user's. For iceberg: what the catalog knows its storage by, such as s3://bucket/lake."`
	Role              string   `yaml:"role" doc:"For snowflake: the role. Default: the user's."`
	PrivateKey        Secret   `yaml:"private_key" doc:"For snowflake: an RSA key in PEM, usually given as ${file:PATH}."`
	Passphrase        Secret   `yaml:"passphrase" doc:"For snowflake: opens an encrypted private_key."`
	Token             Secret   `yaml:"token" doc:"For snowflake: a programmatic access token. For iceberg: a bearer token for the catalog."`
	Password          Secret   `yaml:"password" doc:"For snowflake: a person's password. No service user may have one."`
	Transient         bool     `yaml:"transient" doc:"For snowflake: create destinations as transient tables, which have no Fail-safe to pay for."`
	ExemptFrom        []string `yaml:"exempt_from" doc:"For snowflake: the masking policies that show this role the stored values."`
	BookkeepingSchema string   `yaml:"bookkeeping_schema" doc:"For snowflake and bigquery: a schema of this pipeline's own, so that it never waits for another. For iceberg: the namespace of the bookkeeping. Default: _dg_meta."`

	Catalog       string            `yaml:"catalog" doc:"For iceberg: the URL of a REST catalog, instead of a path."`
	Properties    map[string]Secret `yaml:"properties" doc:"For iceberg: settings for the catalog and its store, under Iceberg's own names, such as credential and s3.endpoint."`
	FormatVersion *int              `yaml:"format_version" doc:"For iceberg: that of new tables. Version 2, the default, has position deletes, and 3 has deletion vectors."`
	Maintenance   *bool             `yaml:"maintenance" doc:"For iceberg: compact files and expire snapshots. Default: true."`
	KeepSnapshots *int              `yaml:"keep_snapshots" doc:"For iceberg: how many snapshots each table keeps. Default: 100."`

	Project         string `yaml:"project" doc:"For bigquery: the project that holds the datasets and pays for the jobs."`
	Location        string `yaml:"location" doc:"For bigquery: where the datasets are. Default: US."`
	CredentialsFile string `yaml:"credentials_file" path:"true" doc:"For bigquery: a service account's key. Default: Application Default Credentials."`
	MaxBytesBilled  Bytes  `yaml:"max_bytes_billed" doc:"For bigquery: the most that one job may be billed for, as 10GiB. Default: no limit."`
	Endpoint        string `yaml:"endpoint" doc:"For bigquery: another base URL for the API. With http://, as for an emulator, no credential is sent."`
}

// NoSink is the type of a pipeline whose gate is in a program of the user's. Commands can steer it, and no daemon runs it.
const NoSink = "none"

// billedFlushInterval is the default where each batch costs money and counts against quotas.
const billedFlushInterval = 5 * time.Minute

var icebergTableKeys = []string{"format_version", "maintenance", "keep_snapshots", "bookkeeping_schema"}

// defaultFlushInterval spares an Iceberg table a snapshot and several files for each record.
func (s Sink) defaultFlushInterval() time.Duration {
	if s.Type == "iceberg" && s.Path != "" {
		return time.Second
	}
	return sinkTypes[s.Type].flushInterval
}

// sinkTypes has the keys that each type needs and those that it may have.
var sinkTypes = map[string]struct {
	required, optional []string
	flushInterval      time.Duration
}{
	NoSink:     {},
	"duckdb":   {required: []string{"path"}},
	"postgres": {required: []string{"dsn"}},
	"iceberg":  {required: []string{"catalog"}, optional: append([]string{"warehouse", "token", "properties"}, icebergTableKeys...), flushInterval: 10 * time.Second},
	"snowflake": {
		required:      []string{"account", "user", "database"},
		optional:      []string{"warehouse", "role", "private_key", "passphrase", "token", "password", "dsn", "transient", "exempt_from", "bookkeeping_schema"},
		flushInterval: billedFlushInterval,
	},
	"bigquery": {
		required:      []string{"project"},
		optional:      []string{"location", "credentials_file", "endpoint", "max_bytes_billed", "bookkeeping_schema"},
		flushInterval: billedFlushInterval,
	},
}

// Bytes is a size, which may have a unit.
type Bytes int64

// UnmarshalText reads one such as 500MB or 10GiB.
func (b *Bytes) UnmarshalText(text []byte) error {
	size, err := humanize.ParseBytes(string(text))
	if *b = Bytes(size); err != nil || *b < 0 {
		return fmt.Errorf("%q is no size; write one such as 10GiB", text)
	}
	return nil
}

// leastBilled leaves room for BigQuery's 10 MB for each table of each statement.
const leastBilled = 100 << 20

var plainName = regexp.MustCompile(`^([A-Za-z_]\w{0,199})?$`)

func (v *validator) sink(at []string, s Sink) {
	kind, known := sinkTypes[s.Type]
	if !known { // its variable is unset
		return
	}
	given, subject := v.givenKeys(at, s), "a "+s.Type+" sink"
	switch {
	case s.Type == "snowflake" && slices.Contains(given, "dsn"):
		kind.required, kind.optional, subject = []string{"dsn"}, []string{"transient", "exempt_from", "bookkeeping_schema"}, subject+" with a dsn"
	case s.Type == "snowflake":
		credentials := slices.DeleteFunc([]string{"private_key", "token", "password"}, func(key string) bool { return !slices.Contains(given, key) })
		v.check(len(credentials) == 1, at, "a snowflake sink needs exactly one of private_key, token and password")
		v.check(s.Passphrase == "" || slices.Contains(given, "private_key"), under(at, "passphrase"), "a passphrase goes with a private_key")
	case s.Type == "iceberg" && slices.Contains(given, "path"):
		kind.required, kind.optional, subject = []string{"path"}, icebergTableKeys, "an iceberg sink with a path"
		v.check(!strings.Contains(s.Path, ":/"), under(at, "path"), "a path is a folder on this machine, with no file:// before it; tables in S3 need a REST catalog, given as catalog")
	case s.Type == "iceberg" && !slices.Contains(given, "catalog"):
		v.check(false, at, "an iceberg sink needs a path, for local files, or the URL of a REST catalog, as catalog")
		return
	case s.Type == "iceberg":
		if subject = "an iceberg sink"; s.Catalog != "" {
			v.url(under(at, "catalog"), s.Catalog)
			v.check(!strings.ContainsAny(s.Catalog, "?@"), under(at, "catalog"), "the URL takes no query and no login; use warehouse, token and properties")
			v.check(!strings.HasSuffix(strings.TrimRight(s.Catalog, "/"), "/v1"), under(at, "catalog"), "leave /v1 out of the URL, as each request adds it")
		}
	case s.Type == "bigquery" && s.Endpoint != "":
		v.url(under(at, "endpoint"), s.Endpoint)
		v.check(s.CredentialsFile == "" || !strings.HasPrefix(s.Endpoint, "http://"), under(at, "endpoint"),
			"no credential is sent over http://; use https://, or remove credentials_file")
	}
	v.check(plainName.MatchString(s.BookkeepingSchema), under(at, "bookkeeping_schema"), "use letters, digits and '_', and no digit first")
	v.check(s.MaxBytesBilled == 0 || s.MaxBytesBilled >= leastBilled, under(at, "max_bytes_billed"), "a batch may need 100MiB however small it is; give that or more, as in 10GiB")
	v.check(s.FormatVersion == nil || *s.FormatVersion == 2 || *s.FormatVersion == 3, under(at, "format_version"), "choose 2, for position deletes, or 3, for deletion vectors")
	v.check(s.KeepSnapshots == nil || *s.KeepSnapshots > 1, under(at, "keep_snapshots"), "keep 2 or more; to keep all, set maintenance: false")
	for _, key := range kind.required {
		v.check(slices.Contains(given, key), under(at, key), "%s needs its %s", subject, key)
	}
	taken := slices.Concat(kind.required, kind.optional)
	for _, key := range given {
		v.check(slices.Contains(taken, key), under(at, key), "%s takes no %s, only %s", subject, key, cmp.Or(strings.Join(taken, ", "), "its type"))
	}
}

// givenKeys lists a sink's keys, other than type, that have a value or await a variable.
func (v *validator) givenKeys(at []string, s Sink) (keys []string) {
	for _, f := range fieldsOf(reflect.TypeFor[Sink]()) {
		if f.key != "type" && (!reflect.ValueOf(s).FieldByIndex(f.Index).IsZero() || v.isUnset(under(at, f.key))) {
			keys = append(keys, f.key)
		}
	}
	return keys
}
