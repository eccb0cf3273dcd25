package types

import (
	"encoding/binary"
	"encoding/hex"
	"encoding/pem"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/tidwall/gjson"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/sr"

	"github.com/driftgate/driftgate/internal/debeziumsim"
	"github.com/driftgate/driftgate/internal/testenv/rig"
	"github.com/driftgate/driftgate/processor/control"
)

const prefixSize = 5

var people = rig.Table("people", text("city"))

// globalIDs returns the global ids of the key's and the value's schema. Each is
// the other's content id, so that a mix-up of the two kinds cannot go unseen.
func globalIDs(w *debeziumsim.Writer) map[string]int {
	return map[string]int{"key": w.ValueID, "value": w.KeyID}
}

// apicurio serves the rig's registry under Apicurio's paths, and returns the URL that driftgate is given.
func apicurio(r *rig.Rig, w *debeziumsim.Writer) string {
	mux := http.NewServeMux()
	mux.Handle("/apis/ccompat/v7/", http.StripPrefix("/apis/ccompat/v7", r.Registry.Handler()))
	for side, schema := range map[string]string{"key": w.Table.KeySchema(rig.Prefix), "value": w.Table.ValueSchema(rig.Prefix)} {
		mux.HandleFunc(fmt.Sprint("/apis/registry/v2/ids/globalIds/", globalIDs(w)[side]), func(out http.ResponseWriter, _ *http.Request) {
			_, _ = out.Write([]byte(schema))
		})
	}
	server := httptest.NewServer(mux)
	r.T.Cleanup(server.Close)
	return server.URL + "/apis/ccompat/v7"
}

// setRegistry replaces the registry's line of the configuration.
func setRegistry(r *rig.Rig, line string) {
	config, err := os.ReadFile(r.ConfigPath())
	require.NoError(r.T, err)
	require.NoError(r.T, os.WriteFile(r.ConfigPath(), regexp.MustCompile(`(?m)^registry:.*$`).ReplaceAllLiteral(config, []byte(line)), 0o600))
}

// framing returns the prefix or the header for a record's "key" or "value".
type framing func(side string) (prefix []byte, header string, id []byte)

// sendReframed inserts rows id and id+1, and removes the second by a bare tombstone.
func sendReframed(r *rig.Rig, w *debeziumsim.Writer, id int, city string, frame framing) {
	for _, record := range []*kgo.Record{w.Insert(row{id, city}), w.Insert(row{id + 1, "gone"}), w.Delete(id + 1)[1]} {
		for side, data := range map[string]*[]byte{"key": &record.Key, "value": &record.Value} {
			if *data == nil {
				continue
			}
			prefix, header, value := frame(side)
			if *data = append(prefix, (*data)[prefixSize:]...); header != "" {
				record.Headers = append(record.Headers, kgo.RecordHeader{Key: header, Value: value})
			}
		}
		r.Send(0, record)
	}
}

func long(n int) []byte { return binary.BigEndian.AppendUint64(nil, uint64(n)) }

func TestIDsInHeaders(t *testing.T) {
	rig.EachSink(t, func(t *testing.T, r *rig.Rig) {
		w := r.Writer(people)
		setRegistry(r, fmt.Sprintf("registry: {url: %q}", apicurio(r, w)))
		r.Send(0, w.Insert(row{-1, "prefix"}))
		sendReframed(r, w, 0, "global", func(side string) ([]byte, string, []byte) { // The body of key 0 is a zero, like a prefix's start.
			return nil, "apicurio." + side + ".globalId", long(globalIDs(w)[side])
		})
		sendReframed(r, w, 2, "content", func(side string) ([]byte, string, []byte) {
			return nil, "apicurio." + side + ".contentId", long(map[string]int{"key": w.KeyID, "value": w.ValueID}[side])
		})
		sendReframed(r, w, 4, "guid", func(side string) ([]byte, string, []byte) {
			schema, _ := r.Registry.GetSchema(w.Topic+"-"+side, 1)
			guid, err := hex.DecodeString("01" + strings.ReplaceAll(schema.GUID, "-", ""))
			require.NoError(t, err)
			return nil, "__" + side + "_schema_id", guid
		})
		r.Flows()
		assert.Equal(t, []string{"id|city", "-1|prefix", "0|global", "2|content", "4|guid"}, r.Rows("public.people"))
	})
}

func TestEightByteIDs(t *testing.T) {
	rig.EachSink(t, func(t *testing.T, r *rig.Rig) {
		w := r.Writer(people)
		setRegistry(r, fmt.Sprintf("registry: {url: %q, id_bytes: 8}", apicurio(r, w)))
		sendReframed(r, w, 1, "Lyon", func(side string) ([]byte, string, []byte) {
			return append([]byte{0}, long(globalIDs(w)[side])...), "", nil
		})
		r.Flows()
		assert.Equal(t, []string{"id|city", "1|Lyon"}, r.Rows("public.people"))
	})
}

// Apicurio 3 registers the row and the source block apart, so the envelope's text is the same after an ALTER.
func TestEnvelopeOfReferences(t *testing.T) {
	rig.EachSink(t, func(t *testing.T, r *rig.Rig) {
		for i, values := range []row{{1, "Lyon"}, {2, "Oslo", "calm"}} {
			w := r.Writer([]debeziumsim.Table{people, people.Add(text("mood"))}[i])
			envelope, rowName := w.Table.ValueSchema(rig.Prefix), w.Topic+".Value"
			rowSchema, source := gjson.Get(envelope, "fields.0.type.1").Raw, gjson.Get(envelope, "fields.2.type").Raw
			const sourceName = "io.debezium.connector.postgresql.Source"
			register(r, rowName, `{"namespace":"`+w.Topic+`",`+rowSchema[1:])
			register(r, sourceName, source)
			prefix := register(r, w.Topic+".Envelope", strings.NewReplacer(rowSchema, `"`+rowName+`"`, source, `"`+sourceName+`"`).Replace(envelope),
				sr.SchemaReference{Name: rowName, Subject: rowName, Version: i + 1}, sr.SchemaReference{Name: sourceName, Subject: sourceName, Version: 1})
			record := w.Insert(values)
			copy(record.Value, prefix)
			r.Send(0, record)
		}
		r.Flows()
		assert.Equal(t, []string{"id|city|mood", "1|Lyon|NULL", "2|Oslo|calm"}, r.Rows("public.people"))
	})
}

func TestRegistryCredentialsOverTLS(t *testing.T) {
	for auth, header := range map[string]string{"{username: u, password: p}": "Basic dTpw", "{token: t0k}": "Bearer t0k"} {
		t.Run(strings.Fields(header)[0], func(t *testing.T) {
			t.Parallel()
			r := rig.New(t, rig.Postgres)
			server := httptest.NewTLSServer(http.HandlerFunc(func(out http.ResponseWriter, in *http.Request) {
				if in.Header.Get("Authorization") != header {
					out.WriteHeader(http.StatusUnauthorized)
					return
				}
				r.Registry.Handler().ServeHTTP(out, in)
			}))
			t.Cleanup(server.Close)
			authority := pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: server.Certificate().Raw})
			require.NoError(t, os.WriteFile(filepath.Join(r.Dir, "ca.pem"), authority, 0o600))
			setRegistry(r, fmt.Sprintf("registry: {url: %q, auth: %s, tls: {ca_file: ca.pem}}", server.URL, auth))
			r.Send(0, r.Writer(people).Insert(row{1, "Lyon"}))
			r.Flows()
			assert.Equal(t, []string{"id|city", "1|Lyon"}, r.Rows("public.people"))
		})
	}
}

func TestAvroWaitsForARegistryToBeConfigured(t *testing.T) {
	rig.EachSink(t, func(t *testing.T, r *rig.Rig) {
		r.Configure("on_bad_record: reject")
		setRegistry(r, "")
		r.Send(0, r.Writer(people).Insert(row{1, "Lyon"}))
		r.Start()
		r.Await("the log to name the setting", func() bool { return strings.Contains(r.Log(), "registry.url") })
		r.Restart("on_bad_record: reject")
		r.Flows()
		assert.Empty(t, notices(r, control.ReasonBadRecord))
		assert.Equal(t, []string{"id|city", "1|Lyon"}, r.Rows("public.people"))
	})
}

func TestJSONWithNoSchemaNamesTheConverterSetting(t *testing.T) {
	rig.EachSink(t, func(t *testing.T, r *rig.Rig) {
		r.Configure("pause_scope: table")
		setRegistry(r, "")
		j := jsonTable{topic: "shop.public.bare_key"}
		bareKey := j.insert(r, 1, "")
		bareKey.Key = []byte(`{"id":1}`)
		r.Send(0, bareKey, raw(r, "shop.public.bare_value", `{"id":1}`, `{"after":{"id":1},"op":"c"}`))
		summaries := map[string]string{}
		for _, stop := range r.Settle() {
			summaries[stop.Table] = stop.Summary
		}
		assert.Contains(t, summaries["public.bare_key"], "key.converter.schemas.enable=true")
		assert.Contains(t, summaries["public.bare_value"], "value.converter.schemas.enable=true")
	})
}
