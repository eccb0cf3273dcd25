package registry

import (
	"context"
	"errors"
	"fmt"
	"net/url"
	"strings"

	"github.com/riferrei/srclient"
	"github.com/tidwall/gjson"

	"github.com/driftgate/driftgate/schemas"
)

// pageSize is the most subjects that Apicurio gives unasked.
const pageSize = 1000

// Latest fetches a subject's newest schema, asking the registry each time. It
// fails with ErrNotFound if there is no such subject.
func (c *Client) Latest(ctx context.Context, subject string) (*schemas.Schema, error) {
	schema, err := c.load(ctx, func(s *session) (document, error) { return s.latest(subject) })
	if err != nil {
		return nil, fmt.Errorf("subject %q: %w", subject, err)
	}
	return schema, nil
}

func (s *session) latest(subject string) (document, error) {
	if s.client.config.Glue {
		return document{}, ErrNotFound
	}
	return documentOf(s.api.GetLatestSchema(subject))
}

// Subjects lists the registry's subjects. For AWS Glue it fails with errors.ErrUnsupported.
func (c *Client) Subjects(ctx context.Context) ([]string, error) {
	if c.config.Glue {
		return nil, errNoListing
	}
	s, err := c.session(ctx)
	if err != nil {
		return nil, err
	}
	first, err := s.api.GetSubjects()
	root, isApicurio := c.apicurioAPI()
	if err != nil || len(first) < pageSize && !isApicurio {
		return first, classify(err)
	}
	all, err := s.pages(first, c.config.URL+"/subjects?", "@this")
	if err == nil && isApicurio && len(all) == pageSize { // Version 2 pages only in its own API.
		all, err = s.pages(all, root+"/search/artifacts?orderby=createdOn&", "artifacts.#.id")
	}
	return all, err
}

// pages adds the names at a JSON path of each page after the first, until one has nothing new.
func (s *session) pages(first []string, address, path string) ([]string, error) {
	all, seen := first, map[string]bool{}
	for _, name := range first {
		seen[name] = true
	}
	for offset, before := pageSize, -1; len(all) > before; offset += pageSize {
		body, err := s.get(fmt.Sprintf("%soffset=%d&limit=%d", address, offset, pageSize))
		if err != nil {
			return nil, err
		}
		before = len(all)
		for _, name := range gjson.GetBytes(body, path).Array() {
			if !seen[name.Str] {
				all, seen[name.Str] = append(all, name.Str), true
			}
		}
	}
	return all, nil
}

// Compatibility returns the level, such as BACKWARD or NONE, that applies to a
// subject: its own, or else the global one.
func (c *Client) Compatibility(ctx context.Context, subject string) (string, error) {
	s, err := c.session(ctx)
	if err != nil {
		return "", err
	}
	level, err := s.api.GetCompatibilityLevel(subject, true)
	if errors.Is(err, ErrNotFound) || err == nil && (*level == "" || *level == srclient.None && s.lacksRule(subject)) {
		level, err = s.api.GetGlobalCompatibilityLevel()
	}
	if err != nil {
		return "", fmt.Errorf("the compatibility of subject %q: %w", subject, classify(err))
	}
	return level.String(), nil
}

// lacksRule reports whether Apicurio has no rule of the subject's own. Version 2 answers NONE for that, whatever the global rule is.
func (s *session) lacksRule(subject string) bool {
	root, isApicurio := s.client.apicurioAPI()
	if !isApicurio {
		return false
	}
	_, err := s.get(root + "/groups/default/artifacts/" + url.PathEscape(subject) + "/rules/COMPATIBILITY")
	return err != nil
}

// apicurioAPI returns the root of Apicurio's own API, which versions 2 and 3 of the server both have.
func (c *Client) apicurioAPI() (root string, isApicurio bool) {
	root, _, isApicurio = strings.Cut(c.config.URL, "/apis/ccompat/")
	return root + "/apis/registry/v2", isApicurio
}
