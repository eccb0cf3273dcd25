package doctor

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/driftgate/driftgate/internal/config"
)

func (d *doctor) checkRegistry(ctx context.Context) {
	if d.config.Registry.URL == "" {
		d.add(OK, "registry", "none is set, which suits only Connect's JSON with schemas", "")
		return
	}
	subjects, err := ask(ctx, d.registry.Subjects)
	if errors.Is(err, errors.ErrUnsupported) {
		d.add(Note, "registry", "AWS Glue is tried only with each topic's latest record, and its compatibility is not checked",
			"set the converter's compatibility=NONE, since any other level stops Debezium at a breaking change")
		return
	}
	if err != nil {
		d.add(Error, "registry", "cannot list the subjects: "+oneLine(err),
			"check registry.url, registry.auth and registry.tls; Apicurio's URL ends in /apis/ccompat/v7")
		return
	}
	d.subjects = map[string]bool{}
	for _, subject := range subjects {
		d.subjects[subject] = true
	}
	d.add(OK, "registry", "it has "+count(len(subjects), "subject"), "")
}

// breaksDebezium is what any level but NONE leads to.
const breaksDebezium = "so a breaking change will stop Debezium, for all its tables, before any policy sees it"

func (d *doctor) checkCompatibility(ctx context.Context, p *config.Pipeline) {
	reads, byLevel := d.config.Reads(p), map[string][]string{}
	for _, subject := range slices.Sorted(maps.Keys(d.subjects)) {
		topic, named := strings.CutSuffix(subject, "-value")
		if !named {
			topic, named = strings.CutSuffix(subject, "-key")
		}
		if !named || !reads(topic) {
			continue
		}
		level, known := d.levelOf(ctx, subject)
		if !known {
			return
		}
		byLevel[level] = append(byLevel[level], subject)
	}
	if len(byLevel) == 0 {
		d.checkDefaultCompatibility(ctx)
	}
	for _, level := range slices.Sorted(maps.Keys(byLevel)) {
		if level != "NONE" {
			d.add(Warning, "compatibility", fmt.Sprintf("the level is %s, %s", level, breaksDebezium),
				`PUT {"compatibility":"NONE"} to the registry's /config/SUBJECT for each, or to /config for all`, byLevel[level]...)
		}
	}
	d.okUnlessFound("compatibility", "the level is NONE, so every change reaches the policy")
}

// checkDefaultCompatibility covers a connector that has yet to run, and subjects that are not named after their topics.
func (d *doctor) checkDefaultCompatibility(ctx context.Context) {
	// The control topic has no subject, so the answer for it is the default.
	if level, known := d.levelOf(ctx, d.config.ControlTopic+"-value"); known && level != "NONE" {
		d.add(Warning, "compatibility", fmt.Sprintf("no subject is named after the pipeline's topics, and the default level is %s, %s", level, breaksDebezium),
			`PUT {"compatibility":"NONE"} to the registry's /config, or to /config/SUBJECT for each of the connector's subjects`)
	}
}

func (d *doctor) levelOf(ctx context.Context, subject string) (level string, known bool) {
	level, err := ask(ctx, func(ctx context.Context) (string, error) { return d.registry.Compatibility(ctx, subject) })
	if err != nil {
		d.add(Warning, "compatibility", oneLine(err), "let this user read the registry's /config, or check by hand that the level is NONE")
	}
	return level, err == nil
}
