package evidence

import (
	"bytes"
	"crypto/sha256"
	"crypto/x509"

	"github.com/muster-log/muster/internal/memo"
)

// A Cache remembers parsed certificates and the signatures between them. It
// holds nothing that depends on the time or on which roots are trusted. The
// zero value is ready, has a bounded size, and is safe for concurrent use.
type Cache struct {
	parsed memo.Table[[sha256.Size]byte, *x509.Certificate]
	signed memo.Table[[2][sha256.Size]byte, struct{}]
}

func (c *Cache) parse(der []byte) (*x509.Certificate, error) {
	if c == nil {
		return x509.ParseCertificate(der)
	}
	return c.parsed.Do(sha256.Sum256(der), func() (*x509.Certificate, error) {
		return x509.ParseCertificate(bytes.Clone(der)) // the result points into its input
	})
}

func (c *Cache) checkSignature(child, parent *x509.Certificate) error {
	if c == nil {
		return child.CheckSignatureFrom(parent)
	}
	_, err := c.signed.Do([2][sha256.Size]byte{sha256.Sum256(child.Raw), sha256.Sum256(parent.Raw)}, func() (struct{}, error) {
		return struct{}{}, child.CheckSignatureFrom(parent)
	})
	return err
}
