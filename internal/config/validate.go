package config

import (
	"errors"
	"net"
	"net/url"
	"regexp"
	"slices"
	"strconv"

	"github.com/driftgate/driftgate/processor/policy"
)

var (
	topicName = regexp.MustCompile(`^[A-Za-z0-9._-]{1,249}$`)
	awsRegion = regexp.MustCompile(`^[a-z]+(-[a-z]+)+-\d+$`)
)

// validator checks what the type of a single value cannot.
type validator struct {
	*source
	faults Faults
}

// check records a fault unless ok, or unless an unset variable leaves the matter open.
func (v *validator) check(ok bool, path []string, format string, args ...any) {
	if !ok && !v.isUnset(path) {
		v.faults = append(v.faults, v.fault(path, format, args...))
	}
}

func (c *Config) validate() Faults {
	v := &validator{source: c.source}
	for _, broker := range c.Kafka.Brokers {
		v.check(isAddress(broker), []string{"kafka", "brokers"}, "write each broker as HOST:PORT, with no scheme")
	}
	v.tls([]string{"kafka", "tls"}, c.Kafka.TLS)
	v.sasl([]string{"kafka", "sasl"}, c.Kafka.SASL)
	v.registry(c.Registry)
	v.topic([]string{"control_topic"}, c.ControlTopic)
	v.check(c.HTTP == HTTPOff || isAddress(c.HTTP), []string{"http"}, "%q is not an address; write HOST:PORT, or off", c.HTTP)
	for i, alert := range c.Alerts {
		v.url([]string{"alerts", index(i), "url"}, string(alert.URL))
	}
	for i := range c.Pipelines {
		v.pipeline(c, i)
	}
	return v.faults
}

func isAddress(text string) bool {
	_, port, _ := net.SplitHostPort(text)
	_, err := strconv.ParseUint(port, 10, 16)
	return err == nil
}

func isURL(text string) bool {
	u, err := url.Parse(text)
	return err == nil && u.Host != "" && (u.Scheme == "http" || u.Scheme == "https")
}

// url does not quote the value, which may hold a password or be one.
func (v *validator) url(at []string, text string) {
	v.check(isURL(text), at, "expected a URL that starts with http:// or https://")
}

func (v *validator) topic(at []string, name string) {
	v.check(topicName.MatchString(name), at, "%q cannot name a topic; use letters, digits, '.', '_' and '-'", name)
}

func (v *validator) tls(at []string, t *TLS) {
	v.check(t == nil || (t.CertFile == "") == (t.KeyFile == ""), at, "give both cert_file and key_file, or neither")
}

func (v *validator) registry(r Registry) {
	if r.URL != "" {
		v.url([]string{"registry", "url"}, r.URL)
	}
	v.tls([]string{"registry", "tls"}, r.TLS)
	v.check(r.IDBytes == 4 || r.IDBytes == 8, []string{"registry", "id_bytes"}, "an id has 4 or 8 bytes, not %d", r.IDBytes)
	v.auth([]string{"registry", "auth"}, r.Auth)
	_, given := v.lines[pathKey([]string{"registry"})]
	v.check(!given || r.URL+r.GlueRegion != "", []string{"registry"}, "give its url, or for AWS Glue its glue_region")
	v.check(r.GlueRegion == "" || awsRegion.MatchString(r.GlueRegion), []string{"registry", "glue_region"}, "%q is no region; write one such as eu-west-1", r.GlueRegion)
	v.check(r.GlueRegion == "" || r.Auth.Username == "" && r.Auth.sources() == 0, []string{"registry", "auth"}, "AWS Glue takes AWS credentials, and no auth")
}

func (v *validator) pipeline(c *Config, i int) {
	p, at := &c.Pipelines[i], []string{"pipelines", index(i)}
	if !topicName.MatchString(p.Name) {
		v.check(false, under(at, "name"), "%q cannot name a pipeline; use letters, digits, '.', '_' and '-'", p.Name)
		return
	}
	for j, earlier := range c.Pipelines[:i] {
		line := v.lines[pathKey([]string{"pipelines", index(j)})]
		v.check(earlier.Name != p.Name, under(at, "name"), "the pipeline on line %d is also named %q; rename one", line, p.Name)
		v.check(earlier.Name == p.Name || earlier.Group != p.Group, under(at, "group"),
			"the pipeline on line %d also uses the group %q; give each its own", line, p.Group)
	}
	v.topics(c, at, p)
	v.sink(under(at, "sink"), p.Sink)
	v.check(!slices.Contains(p.PauseGroups, p.Group), under(at, "pause_groups"), "%q is this pipeline's own group; list only others", p.Group)
	v.verify(at, p)
	const leastKeyBytes = 32
	v.check(p.MaskKey == "" || len(p.MaskKey) >= leastKeyBytes, under(at, "mask_key"),
		"it has %d bytes, and needs at least %d; make one with `openssl rand -hex 32`", len(p.MaskKey), leastKeyBytes)
	v.policy(at, p.Policy)
}

func (v *validator) topics(c *Config, at []string, p *Pipeline) {
	v.check(len(p.Topics) > 0 || p.TopicPattern != "", under(at, "topics"), "say what to read, with topics or topic_pattern")
	v.check(len(p.Topics) == 0 || p.TopicPattern == "", under(at, "topic_pattern"), "give topics or topic_pattern, not both")
	_, err := regexp.Compile(p.TopicPattern)
	if err == nil {
		_, err = regexp.Compile("^(?:" + p.TopicPattern + ")$") // an open \Q would swallow the anchor
	}
	v.check(err == nil, under(at, "topic_pattern"), "%v", err)
	for i, topic := range p.Topics {
		v.topic(under(at, "topics", index(i)), topic)
		v.check(!slices.Contains(c.OwnTopics(), topic), under(at, "topics", index(i)), "%q is a control or dead-letter topic, not data", topic)
	}
	v.topic(under(at, "dead_letter_topic"), p.DeadLetterTopic)
	v.check(p.DeadLetterTopic != c.ControlTopic, under(at, "dead_letter_topic"), "this is the control topic; name another")
}

func (v *validator) policy(at []string, p policy.Policy) {
	var joined interface{ Unwrap() []error }
	if !errors.As(p.Validate(), &joined) {
		return
	}
	for _, err := range joined.Unwrap() {
		fault := &policy.Error{Problem: err.Error()}
		errors.As(err, &fault)
		v.check(false, under(at, fault.Path...), "%s%s", fault.Problem, Suggest(fault.Word, fault.Valid))
	}
}
