//go:build noaws

package login

import (
	"context"
	"errors"
	"net/http"

	"github.com/twmb/franz-go/pkg/sasl"
	msk "github.com/twmb/franz-go/pkg/sasl/aws"
)

var errNoAWS = errors.New("this build cannot log in to AWS; use one made without the tag noaws")

// MSK fails each login.
func MSK() sasl.Mechanism {
	return msk.ManagedStreamingIAM(func(context.Context) (msk.Auth, error) { return msk.Auth{}, errNoAWS })
}

// Glue fails each request.
func Glue(string) func(*http.Request) error { return func(*http.Request) error { return errNoAWS } }
