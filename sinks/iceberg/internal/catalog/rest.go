package catalog

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"sync"
	"time"

	"github.com/apache/iceberg-go"
	icecatalog "github.com/apache/iceberg-go/catalog"
	"github.com/apache/iceberg-go/catalog/rest"
	iceio "github.com/apache/iceberg-go/io"
	"github.com/apache/iceberg-go/io/gocloud/s3"
	"github.com/apache/iceberg-go/table"
	"github.com/apache/iceberg-go/utils"
	"github.com/aws/aws-sdk-go-v2/aws"

	"github.com/driftgate/driftgate/sinks"
)

// answerLimit is how long the catalog or the store may take to begin an answer.
const answerLimit = time.Minute

type restCatalog struct {
	address   *url.URL
	options   []rest.Option
	transport *http.Transport
	// aws is shared, since the library would otherwise find credentials and connect anew for each load of a table.
	aws *aws.Config

	mu     sync.Mutex
	client *rest.Catalog
}

// REST returns a catalog that is first reached when it is used. The properties have the names that Iceberg's clients share.
func REST(ctx context.Context, address, warehouse string, properties iceberg.Properties) (Catalog, error) {
	parsed, err := url.Parse(address)
	if err != nil || parsed.Host == "" {
		return nil, errors.New("the catalog's address is no URL; give one such as https://catalog.example.com")
	}
	c := &restCatalog{address: parsed, transport: http.DefaultTransport.(*http.Transport).Clone()}
	c.transport.ResponseHeaderTimeout, c.transport.MaxIdleConnsPerHost = answerLimit, 32
	if c.aws, err = s3.ParseAWSConfig(ctx, properties); err != nil {
		return nil, err
	}
	c.aws.Region = cmp.Or(c.aws.Region, "us-east-1")
	c.aws.HTTPClient = &http.Client{Transport: c.transport}
	// The library reads the login's properties only after its first request, which needs them too.
	c.options = []rest.Option{
		rest.WithCustomTransport(c.transport), rest.WithAwsConfig(*c.aws), rest.WithWarehouseLocation(warehouse), rest.WithAdditionalProps(properties),
		rest.WithOAuthToken(properties["token"]), rest.WithCredential(properties["credential"]), rest.WithScope(properties["scope"]),
	}
	if properties.GetBool("rest.sigv4-enabled", false) {
		c.options = append(c.options, rest.WithSigV4RegionSvc(properties["rest.signing-region"], properties["rest.signing-name"]))
	}
	if server := properties["oauth2-server-uri"]; server != "" {
		tokens, err := url.Parse(server)
		if err != nil {
			return nil, errors.New("the property oauth2-server-uri is no URL")
		}
		c.options = append(c.options, rest.WithAuthURI(tokens))
	}
	return c, nil
}

func (c *restCatalog) Close() (err error) {
	defer c.transport.CloseIdleConnections()
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.client != nil {
		err = c.client.Close()
	}
	return err
}

func (c *restCatalog) connect(ctx context.Context) (client *rest.Catalog, err error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.client == nil {
		if c.client, err = rest.NewCatalog(ctx, "rest", c.address.String(), c.options...); err != nil {
			err = fmt.Errorf("it did not give a REST catalog's settings: %w", err)
		}
	}
	return c.client, err
}

// call gives the library's errors this package's meanings.
func (c *restCatalog) call(ctx context.Context, request func(*rest.Catalog) error) error {
	client, err := c.connect(ctx)
	if err == nil {
		err = request(client)
	}
	switch {
	case err == nil:
		return nil
	case errors.Is(err, table.ErrCommitFailed), errors.Is(err, icecatalog.ErrNoSuchTable), errors.Is(err, icecatalog.ErrTableAlreadyExists):
		return fmt.Errorf("%w: %w", ErrConflict, err)
	case errors.Is(err, rest.ErrBadRequest) && client != nil:
		return fmt.Errorf("%w: %w", ErrRefused, err)
	case errors.Is(err, rest.ErrForbidden) && client != nil:
		return fmt.Errorf("%w, as a grant is missing: %w", ErrRefused, err)
	case errors.Is(err, rest.ErrUnauthorized), errors.Is(err, rest.ErrForbidden):
		return fmt.Errorf("the catalog at %s denies access; check the sink's token or credential, and its grants: %w", c.address.Redacted(), err)
	}
	return fmt.Errorf("the catalog at %s: %w", c.address.Redacted(), err)
}

func identifier(name sinks.Name) table.Identifier { return table.Identifier{name.Schema, name.Table} }

func (c *restCatalog) Load(ctx context.Context, name sinks.Name) (t *Table, err error) {
	err = c.call(ctx, func(client *rest.Catalog) error {
		loaded, err := client.LoadTable(ctx, identifier(name))
		if err == nil {
			t = &Table{Metadata: loaded.Metadata(), Name: name, MetadataFile: loaded.MetadataLocation(), Files: c.filesOf(loaded)}
		}
		return unless(icecatalog.ErrNoSuchTable, err)
	})
	return t, err
}

func unless(expected, err error) error {
	if errors.Is(err, expected) {
		return nil
	}
	return err
}

func (c *restCatalog) filesOf(t *table.Table) func(context.Context) (Files, error) {
	return func(ctx context.Context) (Files, error) {
		opened, err := t.FS(utils.WithAwsConfig(ctx, c.aws))
		switch files := opened.(type) {
		case iceio.LocalFS:
			return localFiles{}, nil
		case Files:
			return files, nil
		}
		return nil, fmt.Errorf("cannot reach the files at %s, which must be in S3 or on this machine: %w", t.Location(), cmp.Or(err, errors.ErrUnsupported))
	}
}

func (c *restCatalog) List(ctx context.Context, namespace string) (names []sinks.Name, err error) {
	err = c.call(ctx, func(client *rest.Catalog) error {
		for id, err := range client.ListTables(ctx, table.Identifier{namespace}) {
			if err != nil {
				return unless(icecatalog.ErrNoSuchNamespace, err)
			}
			names = append(names, sinks.Name{Schema: namespace, Table: icecatalog.TableNameFromIdent(id)})
		}
		return nil
	})
	return names, err
}

func (c *restCatalog) Create(ctx context.Context, name sinks.Name, schema *iceberg.Schema, properties iceberg.Properties) error {
	return c.call(ctx, func(client *rest.Catalog) error {
		namespace := table.Identifier{name.Schema}
		if exists, err := client.CheckNamespaceExists(ctx, namespace); err != nil {
			return err
		} else if !exists {
			// Catalogs differ in what they answer to the loser of a race for it.
			if err := client.CreateNamespace(ctx, namespace, iceberg.Properties{}); err != nil {
				if exists, _ := client.CheckNamespaceExists(ctx, namespace); !exists {
					return err
				}
			}
		}
		_, err := client.CreateTable(ctx, identifier(name), schema, icecatalog.WithProperties(properties))
		return err
	})
}

func (c *restCatalog) Commit(ctx context.Context, changes ...Change) error {
	commits := make([]table.TableCommit, len(changes))
	for i, change := range changes {
		commits[i] = table.TableCommit{Identifier: identifier(change.Table.Name), Requirements: unchanged(change.Table), Updates: change.Updates}
	}
	return c.call(ctx, func(client *rest.Catalog) error {
		if len(commits) > 1 {
			if err := client.CommitTransaction(ctx, commits); !errors.Is(err, rest.ErrEndpointNotSupported) {
				return err
			}
		}
		for _, commit := range commits {
			if _, _, err := client.CommitTable(ctx, commit.Identifier, commit.Requirements, commit.Updates); err != nil {
				return err
			}
		}
		return nil
	})
}

// unchanged requires a table to be as it was loaded. No requirement can speak of a property, so only a new snapshot is a fence.
func unchanged(t *Table) []table.Requirement {
	var head *int64
	if id := t.Head(); id != 0 {
		head = &id
	}
	return []table.Requirement{
		table.AssertTableUUID(t.TableUUID()), table.AssertRefSnapshotID(table.MainBranch, head),
		table.AssertCurrentSchemaID(t.CurrentSchema().ID), table.AssertLastAssignedFieldID(t.LastColumnID()), table.AssertDefaultSpecID(t.DefaultPartitionSpec()),
	}
}

func (c *restCatalog) Rename(ctx context.Context, from, to sinks.Name) error {
	err := c.call(ctx, func(client *rest.Catalog) error {
		_, err := client.RenameTable(ctx, identifier(from), identifier(to))
		return err
	})
	if errors.Is(err, rest.ErrRESTError) { // The library has no error of its own for a name that is taken.
		if taken, _ := c.Load(ctx, to); taken != nil {
			return fmt.Errorf("%w: %w", ErrConflict, err)
		}
	}
	return err
}

// Drop leaves the files with a catalog that allows no purge, as Polaris does by default.
func (c *restCatalog) Drop(ctx context.Context, t *Table) error {
	return c.call(ctx, func(client *rest.Catalog) error {
		err := client.PurgeTable(ctx, identifier(t.Name))
		if errors.Is(err, rest.ErrForbidden) {
			err = client.DropTable(ctx, identifier(t.Name))
		}
		return unless(icecatalog.ErrNoSuchTable, err)
	})
}
