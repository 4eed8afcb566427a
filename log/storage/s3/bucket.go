package s3

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"net/http"
	"net/url"
	"path"
	"strings"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/aws/ratelimit"
	"github.com/aws/aws-sdk-go-v2/aws/retry"
	"github.com/aws/aws-sdk-go-v2/config"
	"github.com/aws/aws-sdk-go-v2/credentials"
	"github.com/aws/aws-sdk-go-v2/service/s3"
	"github.com/aws/smithy-go"

	"github.com/muster-log/muster/internal/input"
	"github.com/muster-log/muster/log/storage"
)

const (
	// requestTimeout bounds one request to S3, body included.
	requestTimeout = time.Minute
	// maxBackoff is the longest pause before the SDK repeats a failed request.
	maxBackoff = time.Second
	// idleConnections is how many connections to S3 are kept for reuse.
	idleConnections = 64
)

// errChanged reports that the condition on a write did not hold.
var errChanged = errors.New("another writer changed it")

type bucket struct {
	name, prefix string
	sdk          aws.Config
	options      func(*s3.Options)
	http         *http.Client
	client       *s3.Client
}

// NewSource returns the public files in a bucket. It needs no database, and only reads.
func NewSource(ctx context.Context, c Config) (storage.Source, error) {
	b, err := newBucket(ctx, c)
	if err != nil {
		return nil, err
	}
	return b, nil
}

func newBucket(ctx context.Context, c Config) (*bucket, error) {
	b := &bucket{name: c.Bucket, prefix: strings.Trim(c.Prefix, "/")}
	if b.name == "" || strings.Contains(b.name, "/") {
		return nil, fmt.Errorf("s3 bucket %q: want its name alone, with any folder as the prefix", b.name)
	}
	if b.prefix != "" && !fs.ValidPath(b.prefix) {
		return nil, fmt.Errorf("s3 prefix %q: want a path such as logs/prod", c.Prefix)
	}
	if u, err := url.Parse(c.Endpoint); c.Endpoint != "" && (err != nil || u.Scheme != "http" && u.Scheme != "https") {
		return nil, fmt.Errorf("s3 endpoint %q: want an http or https URL", c.Endpoint)
	}
	region := cmp.Or(c.Region, "us-east-1")
	provider, err := c.credentials(ctx, region)
	if err != nil {
		return nil, fmt.Errorf("s3 credentials: %w", err)
	}
	b.http = &http.Client{
		Timeout:   requestTimeout,
		Transport: &http.Transport{Proxy: http.ProxyFromEnvironment, MaxIdleConnsPerHost: idleConnections, IdleConnTimeout: requestTimeout},
		// Following a redirect to another region would hide the SDK's account of it.
		CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
	}
	// Tessera gets this configuration too. Given none, it would search the machine for one.
	b.sdk = aws.Config{
		Region:      region,
		Credentials: provider,
		HTTPClient:  b.http,
		Retryer: func() aws.Retryer {
			r := retry.NewStandard(func(o *retry.StandardOptions) { o.MaxBackoff, o.RateLimiter = maxBackoff, ratelimit.None })
			return retry.AddWithErrorCodes(r, "ConditionalRequestConflict") // two conditional writes met
		},
	}
	b.options = func(o *s3.Options) {
		if c.Endpoint != "" {
			o.BaseEndpoint, o.UsePathStyle = &c.Endpoint, true
		}
	}
	b.client = s3.NewFromConfig(b.sdk, b.options)
	return b, nil
}

func (c Config) credentials(ctx context.Context, region string) (aws.CredentialsProvider, error) {
	switch {
	case c.AmbientCredentials && c.AccessKeyID == "" && c.SecretAccessKey == "":
		found, err := config.LoadDefaultConfig(ctx, config.WithRegion(region))
		return found.Credentials, err
	case !c.AmbientCredentials && c.AccessKeyID != "" && c.SecretAccessKey != "":
		return credentials.NewStaticCredentialsProvider(c.AccessKeyID, c.SecretAccessKey, ""), nil
	}
	return nil, errors.New("give either an access key id with its secret, or ambient credentials")
}

func (b *bucket) url(file string) string { return "s3://" + path.Join(b.name, b.prefix, file) }

func (b *bucket) key(file string) (*string, error) {
	if !fs.ValidPath(file) {
		return nil, fmt.Errorf("path %q: %w", file, fs.ErrInvalid)
	}
	return new(path.Join(b.prefix, file)), nil
}

func (b *bucket) Read(ctx context.Context, file string) ([]byte, error) {
	data, _, err := b.get(ctx, file)
	return data, err
}

func (b *bucket) get(ctx context.Context, file string) (data []byte, etag string, err error) {
	key, err := b.key(file)
	if err != nil {
		return nil, "", err
	}
	object, err := b.client.GetObject(ctx, &s3.GetObjectInput{Bucket: &b.name, Key: key})
	if code(err) == "NoSuchKey" { // and not any 404: a missing bucket is no empty log
		err = fs.ErrNotExist
	}
	if err == nil {
		defer object.Body.Close()
		data, err = input.All(object.Body, storage.MaxFile)
	}
	if err != nil {
		return nil, "", fmt.Errorf("%s: %w", b.url(file), err)
	}
	return data, aws.ToString(object.ETag), nil
}

// put writes a file if it now has that etag or, given none, if it does not exist.
// The headers are those that a CDN in front of the bucket should send.
func (b *bucket) put(ctx context.Context, file string, data []byte, etag string) error {
	key, err := b.key(file)
	if err != nil {
		return err
	}
	in := &s3.PutObjectInput{
		Bucket: &b.name, Key: key, Body: bytes.NewReader(data), IfNoneMatch: new("*"),
		ContentType: new("application/octet-stream"), CacheControl: new("max-age=31536000, immutable"),
	}
	if file == storage.CheckpointPath {
		in.ContentType, in.CacheControl = new("text/plain; charset=utf-8"), new("no-cache")
	}
	if etag != "" {
		in.IfMatch, in.IfNoneMatch = &etag, nil
	}
	if _, err = b.client.PutObject(ctx, in); code(err) == "PreconditionFailed" {
		err = errChanged
	}
	if err != nil {
		return fmt.Errorf("%s: %w", b.url(file), err)
	}
	return nil
}

// code returns S3's name for an error, if it gave one.
func code(err error) string {
	if api, ok := errors.AsType[smithy.APIError](err); ok {
		return api.ErrorCode()
	}
	return ""
}
