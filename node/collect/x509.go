package collect

import (
	"crypto/x509"
	"net/http"

	"github.com/muster-log/muster/client/evidence"
	"github.com/muster-log/muster/internal/input"
)

// certificateRequest asks for one or more certificates, as PEM or DER.
func (h *Hardware) certificateRequest(url string) request {
	return request{url: url, read: func(body []byte, _ http.Header) (*document, error) { return h.readCertificates(body) }}
}

func (h *Hardware) readCertificates(data []byte) (*document, error) {
	ders, err := input.Certificates(data)
	if err != nil {
		return nil, err
	}
	certs, err := h.options().Parse(ders)
	if err != nil {
		return nil, err
	}
	return &document{certs: ders, expires: evidence.Expiry(certs)}, nil
}

// crlRequest asks for issuer's CRL, as DER or, from a PCCS, in hex. A list that
// revokes this very node is kept and stapled like any other.
func crlRequest(url string, issuer *x509.Certificate) request {
	return request{url: url, read: func(body []byte, _ http.Header) (*document, error) {
		crls, err := evidence.ParseCRLs([][]byte{input.Binary(body)})
		if err != nil {
			return nil, err
		}
		return &document{body: crls[0].Raw, expires: crls[0].NextUpdate}, crls[0].CheckSignatureFrom(issuer)
	}}
}
