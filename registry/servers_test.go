package registry_test

import (
	"cmp"
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/driftgate/driftgate/registry"
	"github.com/driftgate/driftgate/schemas"
)

// serve answers each path with its query, or failing that each bare path, with a body. Any other is not found.
func serve(t *testing.T, answers map[string]string) string {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		body := cmp.Or(answers[r.URL.Path+"?"+r.URL.RawQuery], answers[r.URL.Path])
		if body == "" {
			http.Error(w, `{"error_code":40403}`, http.StatusNotFound)
			return
		}
		fmt.Fprint(w, body)
	}))
	t.Cleanup(server.Close)
	return server.URL
}

func recordWith(field string) string {
	return fmt.Sprintf(`{"schema":%q}`, `{"type":"record","name":"Row","fields":[{"name":"`+field+`","type":"int"}]}`)
}

func columnIn(t *testing.T, reader *registry.Reader, topic string) string {
	reader.SetTopic(topic)
	schema, _, err := reader.Resolve(t.Context(), framed7, false, nil)
	require.NoError(t, err)
	plan, err := schemas.Compile(nil, schema, schemas.Options{})
	require.NoError(t, err)
	return plan.Shape().Columns[0].Name
}

func TestAnIDIsLookedUpInItsTopicsContext(t *testing.T) {
	reader := newClient(t, registry.Config{URL: serve(t, map[string]string{
		"/schemas/ids/7?":                     recordWith("default"),
		"/schemas/ids/7?subject=orders-value": recordWith("total"),
		"/schemas/ids/7?subject=people-value": `{"subject":":.crm:people-value","schema":"\"Row\"","references":[{"name":"Row","subject":"row","version":1}]}`,
		"/subjects/:.crm:row/versions/1":      recordWith("city"),
		"/subjects/row/versions/1":            recordWith("wrong"),
	})}).Reader()
	for range 2 {
		for topic, want := range map[string]string{"orders": "total", "people": "city", "named-after-records": "default"} {
			assert.Equal(t, want, columnIn(t, reader, topic))
		}
	}
}

func TestSchemaThatAUserMayNotReadIsNoBadRecord(t *testing.T) {
	reader := newClient(t, registry.Config{Username: "me", Password: "secret", URL: serve(t, map[string]string{
		"/subjects/readable-value/versions/latest": recordWith("id"),
		"/schemas/ids/7?subject=known-value":       recordWith("id"),
	})}).Reader()
	columnIn(t, reader, "known")
	for topic, outage := range map[string]bool{"hidden": true, "readable": false, "known": false} {
		reader.SetTopic(topic)
		_, _, err := reader.Resolve(t.Context(), []byte{0, 0, 0, 0, 99}, false, nil)
		assert.Equal(t, outage, isOutage(err), "%s: %v", topic, err)
		assert.Equal(t, !outage, errors.Is(err, registry.ErrNotFound), topic)
	}
}

func TestReferenceThatAUserMayNotReadIsNoBadRecord(t *testing.T) {
	reader := newClient(t, registry.Config{Username: "me", Password: "secret", URL: serve(t, map[string]string{
		"/subjects/orders-value/versions/latest": recordWith("id"),
		"/schemas/ids/7?subject=orders-value":    `{"schema": "\"Address\"", "references": [{"name": "Address", "subject": "shared", "version": 1}]}`,
	})}).Reader()
	reader.SetTopic("orders")
	_, _, err := reader.Resolve(t.Context(), []byte{0, 0, 0, 0, 7}, false, nil)
	assert.True(t, isOutage(err), err)
	assert.ErrorContains(t, err, `referenced subject "shared"`)
}

const ccompat, native = "/apis/ccompat/v7", "/apis/registry/v2"

func TestEverySubjectOfApicurioIsListed(t *testing.T) {
	var names []string
	for i := range 1000 {
		names = append(names, fmt.Sprintf(`"s%d"`, i))
	}
	first := "[" + strings.Join(names, ",") + "]"
	for version, answers := range map[int]map[string]string{
		3: {ccompat + "/subjects?": first, ccompat + "/subjects?offset=1000&limit=1000": `["last"]`, ccompat + "/subjects": "[]"},
		2: {ccompat + "/subjects": first, native + "/search/artifacts": `{"artifacts":[{"id":"last"}]}`},
	} {
		subjects, err := newClient(t, registry.Config{URL: serve(t, answers) + ccompat}).Subjects(t.Context())
		require.NoError(t, err)
		assert.Equal(t, []string{"s999", "last"}, subjects[999:], "version %d", version)
	}
}

func TestApicuriosGlobalRuleAppliesToASubjectWithNone(t *testing.T) {
	client := newClient(t, registry.Config{URL: serve(t, map[string]string{
		ccompat + "/config":     `{"compatibilityLevel":"BACKWARD"}`,
		ccompat + "/config/own": `{"compatibilityLevel":"NONE"}`, ccompat + "/config/other": `{"compatibilityLevel":"NONE"}`,
		native + "/groups/default/artifacts/own/rules/COMPATIBILITY": `{"config":"NONE"}`,
	}) + ccompat})
	for subject, want := range map[string]string{"own": "NONE", "other": "BACKWARD"} {
		level, err := client.Compatibility(t.Context(), subject)
		require.NoError(t, err)
		assert.Equal(t, want, level)
	}
}

func TestApicuriosProtobufIsNamed(t *testing.T) {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("X-Registry-ArtifactType", "PROTOBUF")
		fmt.Fprint(w, "message Row {}")
	}))
	defer server.Close()
	_, _, err := newClient(t, registry.Config{URL: server.URL + ccompat, IDBytes: 8}).Reader().Resolve(t.Context(), make([]byte, 10), false, nil)
	require.ErrorContains(t, err, "PROTOBUF")
	assert.False(t, isOutage(err))
}
