package security

import (
	"bytes"
	"compress/zlib"
	"context"
	"crypto/rand"
	"crypto/rsa"
	"crypto/sha256"
	"crypto/x509"
	"encoding/base64"
	"encoding/binary"
	"encoding/pem"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"net/url"
	"os"
	"slices"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	v4 "github.com/aws/aws-sdk-go-v2/aws/signer/v4"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/tidwall/gjson"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"
	"github.com/twmb/franz-go/pkg/kversion"

	"github.com/driftgate/driftgate/internal/debeziumsim"
	"github.com/driftgate/driftgate/internal/testenv/rig"
)

// requireGreeting has the broker take a mechanism that it lacks. admits judges the client's first message.
func (s *site) requireGreeting(mechanism string, admits func(greeting string) bool, options ...kfake.Opt) {
	s.requireLogin(options...)
	s.Broker.Control(func(request kmsg.Request) (kmsg.Response, error, bool) {
		switch request := request.(type) {
		case *kmsg.SASLHandshakeRequest:
			if request.Mechanism == mechanism {
				request.Mechanism = "PLAIN"
			}
		case *kmsg.SASLAuthenticateRequest:
			if greeting := string(request.SASLAuthBytes); greeting == ownGreeting || admits(greeting) {
				request.SASLAuthBytes = []byte(ownGreeting)
				break
			}
			s.Broker.KeepControl()
			refusal := request.ResponseKind().(*kmsg.SASLAuthenticateResponse)
			refusal.ErrorCode = kerr.SaslAuthenticationFailed.Code
			return refusal, nil, true
		}
		return nil, nil, false
	})
}

const ownGreeting = "\x00test\x00test"

func TestConfluentCloudGetsItsClusterAndPool(t *testing.T) {
	t.Parallel()
	var issued atomic.Int32
	issuer := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Content-Type", "application/json")
		fmt.Fprintf(w, `{"access_token":"%s-%d","expires_in":1}`, canary, issued.Add(1))
	}))
	defer issuer.Close()
	s := newSite(t)
	s.requireGreeting("OAUTHBEARER", func(greeting string) bool {
		return strings.Contains(greeting, "\x01logicalCluster=lkc-1\x01") && strings.Contains(greeting, "\x01identityPoolId=pool-1\x01")
	})
	// The registry takes each token once.
	var used sync.Map
	registry := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		_, stale := used.Swap(r.Header.Get("Authorization"), true)
		if stale || r.Header.Get("target-sr-cluster") != "lsrc-1" || r.Header.Get("Confluent-Identity-Pool-Id") != "pool-1" {
			refuseAndEcho(w, r)
			return
		}
		r.Header.Del("Authorization")
		s.Registry.Handler().ServeHTTP(w, r)
	}))
	defer registry.Close()
	grant := fmt.Sprintf("token_url: %q, client_id: me, client_secret: %s", issuer.URL, password)
	s.registry = fmt.Sprintf("url: %q, auth: {%s, logical_cluster: lsrc-1, identity_pool: pool-1}", registry.URL, grant)
	s.kafka = "sasl: {mechanism: oauthbearer, " + grant + ", extensions: {logicalCluster: lkc-1, identityPoolId: pool-1}}"
	s.streams()

	assert.Contains(t, s.refused("sasl: {mechanism: oauthbearer, "+grant+"}"), "logicalCluster and identityPoolId")
}

func TestGoogleGetsAWrappedAccessToken(t *testing.T) {
	t.Parallel()
	issuer := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Content-Type", "application/json")
		fmt.Fprintf(w, `{"access_token":%q,"expires_in":600}`, canary)
	}))
	defer issuer.Close()
	s := newSite(t)
	key, err := rsa.GenerateKey(rand.Reader, 2048)
	require.NoError(t, err)
	s.writeFile("key.json", fmt.Sprintf(`{"type":"service_account","client_email":"loader@example.com","token_uri":%q,"private_key":%q}`,
		issuer.URL, pem.EncodeToMemory(&pem.Block{Type: "RSA PRIVATE KEY", Bytes: x509.MarshalPKCS1PrivateKey(key)})))
	s.requireGreeting("OAUTHBEARER", func(greeting string) bool {
		var parts []string
		for part := range strings.SplitSeq(strings.Trim(strings.TrimPrefix(greeting, "n,,\x01auth=Bearer "), "\x01"), ".") {
			text, _ := base64.RawURLEncoding.DecodeString(part)
			parts = append(parts, string(text))
		}
		return len(parts) == 3 && gjson.Get(parts[0], "alg").Str == "GOOG_OAUTH2_TOKEN" && parts[2] == canary &&
			gjson.Get(parts[1], "sub").Str == "loader@example.com" && gjson.Get(parts[1], "exp").Int() > time.Now().Unix()
	})
	s.kafka = "sasl: {mechanism: google, credentials_file: key.json}"
	s.streams()

	assert.Contains(t, s.refused("sasl: {mechanism: google, credentials_file: key.json, username: other@example.com}"), "roles/managedkafka.client")
}

func (s *site) useAWSKey(secret string) {
	s.env = append(s.env, "AWS_EC2_METADATA_DISABLED=true", "AWS_CONFIG_FILE="+os.DevNull, "AWS_SHARED_CREDENTIALS_FILE="+os.DevNull,
		"AWS_PROFILE=", "AWS_REGION=eu-west-1", "AWS_ACCESS_KEY_ID=AKIDEXAMPLE", "AWS_SECRET_ACCESS_KEY="+secret, "AWS_SESSION_TOKEN=")
}

var rightKey = aws.Credentials{AccessKeyID: "AKIDEXAMPLE", SecretAccessKey: password}

// isSignedForMSK checks franz-go's signature with the AWS SDK's signer.
func isSignedForMSK(greeting string) bool {
	field := func(name string) string { return gjson.Get(greeting, name).Str }
	at, _ := time.Parse("20060102T150405Z", field("x-amz-date"))
	address := &url.URL{Scheme: "https", Host: field("host"), Path: "/", RawQuery: url.Values{"Action": {field("action")}, "X-Amz-Expires": {field("x-amz-expires")}}.Encode()}
	signed, _, err := v4.NewSigner().PresignHTTP(context.Background(), rightKey, &http.Request{Method: http.MethodGet, URL: address, Header: http.Header{}},
		fmt.Sprintf("%x", sha256.Sum256(nil)), "kafka-cluster", "eu-west-1", at)
	return err == nil && field("action") == "kafka-cluster:Connect" && strings.HasSuffix(signed, "X-Amz-Signature="+field("x-amz-signature"))
}

// acknowledging stands before a broker, and gives each answer to a login the body that MSK's has and PLAIN's lacks.
func acknowledging(t *testing.T) kfake.Opt {
	return kfake.ListenFn(func(network, address string) (net.Listener, error) {
		listener, err := new(net.ListenConfig).Listen(t.Context(), network, address)
		return mskListener{listener}, err
	})
}

type mskListener struct{ net.Listener }

func (l mskListener) Accept() (net.Conn, error) {
	conn, err := l.Listener.Accept()
	return &mskConn{Conn: conn}, err
}

type mskConn struct {
	net.Conn
	greeted atomic.Bool
}

func (c *mskConn) Read(into []byte) (int, error) {
	n, err := c.Conn.Read(into)
	if bytes.Contains(into[:n], []byte("x-amz-signature")) {
		c.greeted.Store(true)
	}
	return n, err
}

func (c *mskConn) Write(frame []byte) (int, error) {
	const header = 4 + 4 + 1 // the size, the correlation id, and no tags
	answer := kmsg.SASLAuthenticateResponse{Version: 2}
	if !c.greeted.Swap(false) || answer.ReadFrom(frame[header:]) != nil {
		return c.Conn.Write(frame)
	}
	answer.SASLAuthBytes = []byte(`{"version":"2020_10_22","request-id":"1"}`)
	changed := answer.AppendTo(slices.Clone(frame[:header]))
	binary.BigEndian.PutUint32(changed, uint32(len(changed)-4))
	_, err := c.Conn.Write(changed)
	return len(frame), err
}

func TestMSKGetsASignedLogin(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	s.requireGreeting("AWS_MSK_IAM", isSignedForMSK, acknowledging(t))
	s.useAWSKey(password)
	s.kafka = "sasl: {mechanism: aws_msk_iam}"
	s.streams()

	s.useAWSKey(wrongPassword)
	assert.Contains(t, s.refused(s.kafka), "aws_msk_iam was refused; most likely the role lacks kafka-cluster:Connect")
}

// glue serves a registry's schemas as AWS Glue does. A version's UUID ends in the schema's id.
func (s *site) glue(w http.ResponseWriter, r *http.Request) {
	body, _ := io.ReadAll(r.Body)
	at, _ := time.Parse("20060102T150405Z", r.Header.Get("X-Amz-Date"))
	again := httptest.NewRequest(r.Method, "http://"+r.Host+"/", bytes.NewReader(body))
	again.Header.Set("Content-Type", r.Header.Get("Content-Type"))
	again.Header.Set("X-Amz-Target", "AWSGlue.GetSchemaVersion")
	assert.NoError(s.T, v4.NewSigner().SignHTTP(r.Context(), rightKey, again, fmt.Sprintf("%x", sha256.Sum256(body)), "glue", "eu-west-1", at))
	if again.Header.Get("Authorization") != r.Header.Get("Authorization") {
		http.Error(w, `{"__type":"InvalidSignatureException"}`, http.StatusBadRequest)
		return
	}
	id, _ := strconv.ParseInt(gjson.GetBytes(body, "SchemaVersionId").Str[24:], 16, 64)
	found := httptest.NewRecorder()
	s.Registry.Handler().ServeHTTP(found, httptest.NewRequest(http.MethodGet, fmt.Sprint("/schemas/ids/", id), nil))
	fmt.Fprintf(w, `{"DataFormat":"AVRO","SchemaDefinition":%s}`, gjson.Get(found.Body.String(), "schema").Raw)
}

func TestGluesRecordsAreReadAndItsRefusalIsNoBadRecord(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	server := httptest.NewServer(http.HandlerFunc(s.glue))
	defer server.Close()
	record := s.Writer(people).Insert(debeziumsim.Row{1, "Oslo"})
	var packed bytes.Buffer
	packer := zlib.NewWriter(&packed)
	_, err := packer.Write(record.Value[5:])
	require.NoError(t, errors.Join(err, packer.Close()))
	record.Key = slices.Concat([]byte{3, 0}, make([]byte, 12), record.Key[1:])
	record.Value = slices.Concat([]byte{3, 5}, make([]byte, 12), record.Value[1:5], packed.Bytes())
	s.Send(0, record)
	assert.Contains(t, s.run(exitError, "doctor"), "set registry.glue_region")

	s.registry, s.policy = fmt.Sprintf("glue_region: eu-west-1, url: %q", server.URL), "on_bad_record: reject"
	s.useAWSKey(wrongPassword)
	_, stop := s.start()
	s.Await("the outage", func() bool { return strings.Contains(s.Log(), "InvalidSignatureException: check the AWS credentials") })
	stop()
	s.useAWSKey(password)
	s.run(0, "doctor")
	s.run(0, "run", "--until-idle")
	assert.Contains(t, s.run(0, "query", rig.Pipeline, "SELECT city FROM public.people"), "Oslo")
}

func TestEventHubsLimitsAreKept(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	known := kversion.Stable()
	known.SetMaxKeyVersion(int16(kmsg.DescribeConfigs), -1)
	s.useBroker([]kfake.Opt{kfake.MaxVersions(known)}, kgo.ProducerBatchCompression(kgo.NoCompression()))
	const attributesEnd, codecBits = 22, 7
	s.Broker.Control(func(request kmsg.Request) (kmsg.Response, error, bool) {
		switch request := request.(type) {
		case *kmsg.ProduceRequest:
			assert.Zero(t, request.Topics[0].Partitions[0].Records[attributesEnd]&codecBits, "a compressed batch")
		case *kmsg.CreateTopicsRequest:
			for _, c := range request.Topics[0].Configs {
				if millis, _ := strconv.ParseInt(*c.Value, 10, 64); c.Name == "retention.ms" && (millis < 0 || millis > (7*24*time.Hour).Milliseconds()) {
					s.Broker.KeepControl()
					refusal := request.ResponseKind().(*kmsg.CreateTopicsResponse)
					refusal.Topics = []kmsg.CreateTopicsResponseTopic{{Topic: request.Topics[0].Topic, ErrorCode: kerr.PolicyViolation.Code}}
					return refusal, nil, true
				}
			}
		}
		return nil, nil, false
	})
	s.policy = "on_bad_record: reject"
	s.Send(0, &kgo.Record{Topic: s.Writer(people).Topic, Value: bytes.Repeat([]byte("no record "), 100)})
	s.streams()
	assert.Contains(t, s.run(0, "dlq", "list", rig.Pipeline), "1 unresolved")
}
