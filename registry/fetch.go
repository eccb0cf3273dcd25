package registry

import (
	"encoding/json"
	"errors"
	"fmt"
	"net/url"
	"regexp"

	"github.com/riferrei/srclient"
)

const (
	maxReferenceDepth = 32
	maxReferences     = 1000
	maxTotalBytes     = 32 << 20
)

// document is a schema as the registry holds it.
type document struct {
	Text string `json:"schema"`
	Type string `json:"schemaType"`
	// Subject, where the registry tells it, begins with the context that the references are in, as :.team:orders-value does.
	Subject    string               `json:"subject"`
	References []srclient.Reference `json:"references"`
}

func documentOf(schema *srclient.Schema, err error) (document, error) {
	if err != nil {
		return document{}, classify(err)
	}
	d := document{Text: schema.Schema(), References: schema.References()}
	if kind := schema.SchemaType(); kind != nil {
		d.Type = string(*kind)
	}
	return d, nil
}

func (s *session) fetch(id schemaID) (document, error) {
	switch id.kind {
	case guid:
		return s.document(s.client.config.URL + "/schemas/guids/" + id.guidText())
	case globalID:
		return s.fetchByGlobalID(id)
	case glueID:
		return s.fetchFromGlue(id)
	}
	if s.client.config.Glue {
		return document{}, errors.New("it is in Confluent's framing, and the registry is AWS Glue")
	}
	address := fmt.Sprintf("%s/schemas/ids/%d", s.client.config.URL, id.number)
	if id.subject != "" {
		if d, err := s.document(address + "?subject=" + url.QueryEscape(id.subject)); !errors.Is(err, ErrNotFound) {
			return d, err
		}
	}
	return s.document(address) // Subjects may be named after records.
}

func (s *session) document(address string) (d document, err error) {
	body, err := s.get(address)
	if err != nil {
		return d, err
	}
	return d, classify(json.Unmarshal(body, &d))
}

// fetchByGlobalID uses Apicurio's own API, since its Confluent-style one counts
// content ids.
func (s *session) fetchByGlobalID(id schemaID) (document, error) {
	root, ok := s.client.apicurioAPI()
	if !ok {
		return document{}, errors.New("only Apicurio has such ids: set registry.url to its address, ending in /apis/ccompat/v7")
	}
	body, err := s.get(fmt.Sprintf("%s/ids/globalIds/%d?dereference=true", root, id.number))
	return document{Text: string(body)}, err
}

func notAvro(format string) error {
	return fmt.Errorf("the schema's type is %.20q, and only Avro is read: change the connector's converter", format)
}

var contextOfSubject = regexp.MustCompile(`^:\.[^:]*:`)

// inContext puts a subject that names no context into the document's.
func (d document) inContext(subject string) string {
	if contextOfSubject.MatchString(subject) {
		return subject
	}
	return contextOfSubject.FindString(d.Subject) + subject
}

type version struct {
	subject string
	number  int
}

// referenceWalk collects the texts of schemas, each after those that it refers to.
type referenceWalk struct {
	session *session
	// finished has false for a schema whose references are being fetched.
	finished map[version]bool
	texts    []string
	size     int
}

func (w *referenceWalk) visit(d document, depth int) error {
	switch w.size += len(d.Text); {
	case d.Text == "":
		return &OutageError{Err: errNotRegistry}
	case d.Type != "" && d.Type != "AVRO":
		return notAvro(d.Type)
	case depth > maxReferenceDepth:
		return fmt.Errorf("the schema's references are nested more than %d deep", maxReferenceDepth)
	case len(w.finished) > maxReferences || w.size > maxTotalBytes:
		return fmt.Errorf("the schema refers to more than %d others, or %d MiB of them", maxReferences, maxTotalBytes>>20)
	}
	for _, reference := range d.References {
		if err := w.follow(version{d.inContext(reference.Subject), reference.Version}, depth+1); err != nil {
			return err
		}
	}
	w.texts = append(w.texts, d.Text)
	return nil
}

func (w *referenceWalk) follow(v version, depth int) error {
	switch finished, seen := w.finished[v]; {
	case finished:
		return nil
	case seen:
		return fmt.Errorf("the schema's references form a cycle through subject %q", v.subject)
	}
	w.finished[v] = false
	d, err := documentOf(w.session.api.GetSchemaByVersion(v.subject, v.number))
	if errors.Is(err, ErrNotFound) && w.session.client.config.logsIn() { // as in Reader.checkRights
		return &OutageError{Err: fmt.Errorf("it does not show version %d of the referenced subject %q; let this user read that subject or, if it is gone, restore it", v.number, v.subject)}
	}
	if err != nil {
		return fmt.Errorf("its reference to subject %q, version %d: %w", v.subject, v.number, err)
	}
	d.Subject = v.subject
	err = w.visit(d, depth)
	w.finished[v] = true
	return err
}
