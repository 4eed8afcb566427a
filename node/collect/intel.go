package collect

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"time"

	"github.com/muster-log/muster/client/evidence/tdx"
	"github.com/muster-log/muster/proto"
)

// intel completes a quote with its collateral.
func (h *Hardware) intel(ctx context.Context, quote []byte) (*proto.CpuEvidence, error) {
	q, err := tdx.Parse(quote)
	if err != nil {
		return nil, err
	}
	ev := &proto.CpuEvidence{Type: "tdx", Report: q.Raw}
	if h.config.Offline {
		return ev, nil
	}
	v, err := tdx.Verify(ev, h.options())
	if err != nil {
		return nil, err
	}
	ca, update := "platform", "standard"
	if strings.Contains(v.Chain[1].Subject.CommonName, "Processor") {
		ca = "processor"
	}
	if h.config.IntelEarly {
		update = "early"
	}
	base := h.config.IntelURL
	docs, err := h.vendors.getAll(ctx,
		h.intelRequest(fmt.Sprintf("%s/tdx/certification/v4/tcb?fmspc=%x&update=%s", base, v.FMSPC, update),
			"tcbInfo", "TCB-Info-Issuer-Chain"),
		h.intelRequest(fmt.Sprintf("%s/tdx/certification/v4/qe/identity?update=%s", base, update),
			"enclaveIdentity", "SGX-Enclave-Identity-Issuer-Chain"),
		crlRequest(fmt.Sprintf("%s/sgx/certification/v4/pckcrl?ca=%s&encoding=der", base, ca), v.Chain[1]),
		crlRequest(h.config.IntelRootCRLURL, v.Chain[2]),
	)
	if err != nil {
		return nil, fmt.Errorf("collateral of this Intel platform: %w", err)
	}
	ev.TcbInfo, ev.QeIdentity, ev.Crls = docs[0].body, docs[1].body, [][]byte{docs[2].body, docs[3].body}
	ev.Certificates = slices.Concat(docs[0].certs, docs[1].certs)
	slices.SortFunc(ev.Certificates, bytes.Compare)
	ev.Certificates = slices.CompactFunc(ev.Certificates, bytes.Equal)
	return ev, nil
}

// intelRequest asks for a signed JSON document, whose issuers come in a header.
func (h *Hardware) intelRequest(address, member, chainHeader string) request {
	return request{url: address, read: func(body []byte, header http.Header) (*document, error) {
		chain, err := url.PathUnescape(header.Get(chainHeader))
		if err != nil {
			return nil, fmt.Errorf("header %s: %w", chainHeader, err)
		}
		doc, err := h.readCertificates([]byte(chain))
		if err != nil {
			return nil, fmt.Errorf("header %s: %w", chainHeader, err)
		}
		var members map[string]json.RawMessage
		var dates struct {
			NextUpdate time.Time `json:"nextUpdate"`
		}
		if json.Unmarshal(body, &members) != nil || json.Unmarshal(members[member], &dates) != nil {
			return nil, fmt.Errorf("the answer is not JSON with a member %q", member)
		}
		if doc.body = body; dates.NextUpdate.Before(doc.expires) {
			doc.expires = dates.NextUpdate
		}
		return doc, nil
	}}
}
