package stack

import (
	"encoding/json"
	"io"
	"net/http"
	"net/http/httptest"
	"strconv"
	"strings"

	"github.com/twmb/franz-go/pkg/sr"
	"github.com/twmb/franz-go/pkg/sr/srfake"
)

const (
	apicurioPath  = "/apis/registry/v2"
	confluentPath = "/apis/ccompat/v7"
)

// Registry stands in for an Apicurio 2.6 server. It answers the calls that
// Apicurio's converter makes, and serves the same schemas under the same ids
// through Confluent's API, both at its root and at Apicurio's path for that API.
type Registry struct {
	store  *srfake.Registry
	server *httptest.Server
}

// StartRegistry starts an empty registry that enforces no compatibility.
func StartRegistry() *Registry {
	r := &Registry{store: srfake.NewRegistry(srfake.WithGlobalCompat(sr.CompatNone))}
	mux := http.NewServeMux()
	mux.Handle("/", r.store.Handler())
	mux.Handle(confluentPath+"/", http.StripPrefix(confluentPath, r.store.Handler()))
	mux.HandleFunc("POST "+apicurioPath+"/groups/{group}/artifacts", r.createArtifact)
	for _, end := range []string{"", "/{$}"} {
		mux.HandleFunc("GET "+apicurioPath+"/ids/contentIds/{id}"+end, r.content)
		mux.HandleFunc("GET "+apicurioPath+"/ids/contentIds/{id}/references"+end, noReferences)
	}
	r.server = httptest.NewServer(mux)
	return r
}

// URL returns the registry's address, for a client of Confluent's API.
func (r *Registry) URL() string { return r.server.URL }

// ConverterSettings returns the connector settings for Avro keys and values in Confluent's framing.
func (r *Registry) ConverterSettings() map[string]string {
	settings := map[string]string{}
	for _, converter := range []string{"key.converter", "value.converter"} {
		settings[converter] = "io.apicurio.registry.utils.converter.AvroConverter"
		prefix := converter + ".apicurio.registry."
		settings[prefix+"url"] = r.URL() + apicurioPath
		settings[prefix+"auto-register"] = "true"
		settings[prefix+"as-confluent"] = "true"
		settings[prefix+"headers.enabled"] = "false"
		settings[prefix+"use-id"] = "contentId"
	}
	return settings
}

// Close stops the registry.
func (r *Registry) Close() error {
	r.server.Close()
	return nil
}

// artifact is Apicurio's answer to a registration.
type artifact struct {
	Subject   string `json:"id"`
	Version   string `json:"version"`
	Type      string `json:"type"`
	GlobalID  int    `json:"globalId"`
	ContentID int    `json:"contentId"`
}

func (r *Registry) createArtifact(w http.ResponseWriter, request *http.Request) {
	subject := request.Header.Get("X-Registry-ArtifactId")
	schema, err := postedSchema(request)
	if err != nil {
		http.Error(w, err.Error(), http.StatusBadRequest)
		return
	}
	id, version, err := r.store.RegisterSchema(subject, sr.Schema{Schema: schema})
	if err != nil {
		http.Error(w, err.Error(), http.StatusConflict)
		return
	}
	w.Header().Set("Content-Type", "application/json")
	// Apicurio's two kinds of id drift apart. Here they always differ, so that
	// a converter which writes the wrong kind fails its test.
	_ = json.NewEncoder(w).Encode(artifact{Subject: subject, Version: strconv.Itoa(version), Type: "AVRO", ContentID: id, GlobalID: id + 1_000_000})
}

func postedSchema(request *http.Request) (string, error) {
	body, err := io.ReadAll(request.Body)
	if err != nil || !strings.Contains(request.Header.Get("Content-Type"), "extended") {
		return string(body), err
	}
	var extended struct {
		Content string `json:"content"`
	}
	err = json.Unmarshal(body, &extended)
	return extended.Content, err
}

// content answers with the bare schema, which srfake only has inside a JSON string.
func (r *Registry) content(w http.ResponseWriter, request *http.Request) {
	inner := request.Clone(request.Context())
	inner.URL.Path = "/schemas/ids/" + request.PathValue("id")
	answer := httptest.NewRecorder()
	r.store.Handler().ServeHTTP(answer, inner)
	var found sr.Schema
	if answer.Code != http.StatusOK || json.Unmarshal(answer.Body.Bytes(), &found) != nil {
		http.Error(w, answer.Body.String(), http.StatusNotFound)
		return
	}
	w.Header().Set("Content-Type", "application/json")
	_, _ = io.WriteString(w, found.Schema)
}

func noReferences(w http.ResponseWriter, _ *http.Request) {
	w.Header().Set("Content-Type", "application/json")
	_, _ = io.WriteString(w, "[]")
}
