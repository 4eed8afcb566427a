package collect

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/google/go-configfs-tsm/configfs/configfsi"
	"github.com/google/go-configfs-tsm/configfs/linuxtsm"
	"github.com/google/go-configfs-tsm/report"

	"github.com/muster-log/muster/proto"
)

// The kernel's names for its two drivers.
const providerSNP, providerTDX = "sev_guest", "tdx_guest"

// CPU returns a report that binds reportData, with what verifies it. It fails if
// a certificate or Intel's collateral cannot be had; AMD's CRL is left out then.
// The certificates and documents are shared between calls, and must not be changed.
func (h *Hardware) CPU(ctx context.Context, reportData [64]byte) (*proto.CpuEvidence, error) {
	resp, err := h.tsm.get(ctx, reportData)
	if err != nil {
		return nil, fmt.Errorf("configfs-tsm: %w", err)
	}
	if h.tsm.provider == providerSNP {
		return h.amd(ctx, resp.OutBlob, resp.AuxBlob)
	}
	return h.intel(ctx, resp.OutBlob)
}

// A tsm asks the kernel for reports.
type tsm struct {
	client   configfsi.Client
	provider string
	vmpl     uint          // the most privileged level that this kernel may name
	turn     chan struct{} // the firmware answers one request at a time
}

func openTSM(client configfsi.Client) (_ *tsm, err error) {
	if client == nil {
		if client, err = linuxtsm.MakeClient(); err != nil {
			return nil, fmt.Errorf("not an SEV-SNP or TDX guest with Linux 6.7 or later and configfs mounted: %w", err)
		}
	}
	entry, err := report.CreateOpenReport(client)
	if err != nil {
		return nil, err
	}
	defer func() { err = errors.Join(err, entry.Destroy()) }()
	provider, err := entry.ReadOption("provider")
	if err != nil {
		return nil, err
	}
	t := &tsm{client: client, provider: strings.TrimSpace(string(provider)), turn: make(chan struct{}, 1)}
	switch t.provider {
	case providerSNP:
		t.vmpl, err = entry.PrivilegeLevelFloor()
	case providerTDX:
	default:
		err = fmt.Errorf("configfs-tsm provider %q: want %s or %s", t.provider, providerSNP, providerTDX)
	}
	return t, err
}

// get returns when ctx ends, although the kernel's call cannot be interrupted.
func (t *tsm) get(ctx context.Context, reportData [64]byte) (*report.Response, error) {
	req := &report.Request{InBlob: reportData[:]}
	if t.provider == providerSNP {
		req.Privilege, req.GetAuxBlob = &report.Privilege{Level: t.vmpl}, true
	}
	select {
	case t.turn <- struct{}{}:
	case <-ctx.Done():
		return nil, ctx.Err()
	}
	var (
		resp *report.Response
		done = make(chan error, 1)
	)
	go func() {
		var err error
		resp, err = report.Get(t.client, req)
		<-t.turn
		done <- err
	}()
	select {
	case err := <-done:
		return resp, err
	case <-ctx.Done():
		return nil, ctx.Err()
	}
}
