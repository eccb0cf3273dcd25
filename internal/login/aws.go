//go:build !noaws

package login

import (
	"context"
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"io"
	"net/http"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	v4 "github.com/aws/aws-sdk-go-v2/aws/signer/v4"
	awsconfig "github.com/aws/aws-sdk-go-v2/config"
	"github.com/twmb/franz-go/pkg/sasl"
	msk "github.com/twmb/franz-go/pkg/sasl/aws"
)

// awsCredentials come by the SDK's usual chain, which also renews them.
func awsCredentials() func(context.Context) (aws.Credentials, error) {
	load := untilFound(func() (*aws.Config, error) {
		settings, err := awsconfig.LoadDefaultConfig(context.Background())
		return &settings, err
	})
	return func(ctx context.Context) (credentials aws.Credentials, err error) {
		settings, err := load()
		if err == nil {
			credentials, err = settings.Credentials.Retrieve(ctx)
		}
		if err != nil {
			err = fmt.Errorf("find AWS credentials in the environment, a profile or a role: %w", err)
		}
		return credentials, err
	}
}

// MSK is the mechanism AWS_MSK_IAM. It takes the region from a broker's name, or else from AWS_REGION.
func MSK() sasl.Mechanism {
	retrieve := awsCredentials()
	return msk.ManagedStreamingIAM(func(ctx context.Context) (msk.Auth, error) {
		c, err := retrieve(ctx)
		return msk.Auth{AccessKey: c.AccessKeyID, SecretKey: c.SecretAccessKey, SessionToken: c.SessionToken}, err
	})
}

// Glue signs requests to the schema registry of a region.
func Glue(region string) func(*http.Request) error {
	retrieve, signer := awsCredentials(), v4.NewSigner()
	return func(request *http.Request) error {
		credentials, err := retrieve(request.Context())
		if err != nil {
			return err
		}
		body, err := request.GetBody()
		if err != nil {
			return err
		}
		digest := sha256.New()
		if _, err := io.Copy(digest, body); err != nil {
			return err
		}
		return signer.SignHTTP(request.Context(), credentials, request, hex.EncodeToString(digest.Sum(nil)), "glue", region, time.Now())
	}
}
