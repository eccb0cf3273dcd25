package registry

import (
	"bytes"
	"compress/zlib"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"regexp"
	"strings"

	"github.com/tidwall/gjson"
)

// A record of AWS Glue's begins with glueVersion, a byte for its compression, and the UUID of its schema's version.
const (
	glueVersion     = 3
	glueZlib        = 5
	gluePrefixBytes = 18
	// maxInflatedBytes is also the limit of a producer's batch.
	maxInflatedBytes = 100 << 20
)

var (
	errGlueUnset = fmt.Errorf("%w: they are in AWS Glue's framing, so set registry.glue_region", ErrUnframed)
	errNoListing = fmt.Errorf("AWS Glue has no subjects, so its schemas are found only from records: %w", errors.ErrUnsupported)
)

func isGlue(data []byte) bool {
	return len(data) >= gluePrefixBytes && data[0] == glueVersion && (data[1] == 0 || data[1] == glueZlib)
}

// splitGlue takes bytes for which isGlue holds.
func splitGlue(data []byte) (id schemaID, body []byte, err error) {
	id, body = schemaID{kind: glueID, guid: [16]byte(data[2:])}, data[gluePrefixBytes:]
	if data[1] != glueZlib {
		return id, body, nil
	}
	inflated, err := zlib.NewReader(bytes.NewReader(body))
	if err == nil {
		body, err = io.ReadAll(io.LimitReader(inflated, maxInflatedBytes+1))
	}
	if err != nil || len(body) > maxInflatedBytes {
		return id, nil, fmt.Errorf("its compressed bytes are damaged, or come to more than %d MiB", maxInflatedBytes>>20)
	}
	return id, body, nil
}

// fetchFromGlue makes the one call by hand, since the SDK's client of Glue is 16 MB of source.
func (s *session) fetchFromGlue(id schemaID) (document, error) {
	request, err := http.NewRequestWithContext(s.ctx, http.MethodPost, s.client.config.URL+"/", strings.NewReader(`{"SchemaVersionId":"`+id.guidText()+`"}`))
	if err != nil {
		return document{}, err
	}
	request.Header.Set("Content-Type", "application/x-amz-json-1.1")
	request.Header.Set("X-Amz-Target", "AWSGlue.GetSchemaVersion")
	body, err := s.do(request)
	if err != nil {
		return document{}, err
	}
	var answer struct{ SchemaDefinition, DataFormat string }
	err = json.Unmarshal(body, &answer)
	return document{Text: answer.SchemaDefinition, Type: answer.DataFormat}, classify(err)
}

var awsException = regexp.MustCompile(`\b[A-Z][A-Za-z]+Exception$`)

// judgeGlue sorts a refusal. Glue gives the status 400 to nearly all, a lack of rights and throttling too.
func judgeGlue(request *http.Request, status int, body []byte) error {
	name := awsException.FindString(gjson.GetBytes(body, "__type").Str)
	if name == "EntityNotFoundException" {
		return fmt.Errorf("%w; if that holds for every record, check registry.glue_region and the AWS account", ErrNotFound)
	}
	return outage(request, fmt.Errorf("HTTP %d %s: check the AWS credentials, the region, and the right to glue:GetSchemaVersion", status, name))
}
