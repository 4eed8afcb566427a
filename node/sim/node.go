package sim

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/muster-log/muster/client"
	"github.com/muster-log/muster/client/evidence"
	"github.com/muster-log/muster/proto"
)

// DevSeed is the seed of the hardware that the command line simulates. It is
// public, so a policy that trusts its roots trusts everyone.
const DevSeed = "muster simulated hardware"

// Vendors are the three simulated makers of one seed.
type Vendors struct {
	AMD    *AMD
	Intel  *Intel
	NVIDIA *NVIDIA
}

// NewVendors derives all the simulated makers from seed.
func NewVendors(seed []byte) (*Vendors, error) {
	amd, amdErr := NewAMD(seed)
	intel, intelErr := NewIntel(seed)
	nvidia, nvidiaErr := NewNVIDIA(seed)
	if err := errors.Join(amdErr, intelErr, nvidiaErr); err != nil {
		return nil, err
	}
	return &Vendors{amd, intel, nvidia}, nil
}

// Roots returns what a policy must list to trust this simulated hardware.
func (v *Vendors) Roots() client.VendorRoots {
	return client.VendorRoots{
		AMD: []evidence.Pin{v.AMD.Root()}, Intel: []evidence.Pin{v.Intel.Root()},
		NVIDIA: []evidence.Pin{v.NVIDIA.DeviceRoot()}, NVIDIARims: []evidence.Pin{v.NVIDIA.RIMRoot()},
	}
}

// A Shape says what a simulated machine is made of.
type Shape struct {
	// TDX selects an Intel processor in place of an AMD one.
	TDX            bool
	GPUs, Switches int
}

// A Node is a simulated machine that runs a guest. Its fields may be changed
// between attestations.
type Node struct {
	Chip  CPU
	Guest Guest
	// NVIDIA holds its GPUs and switches.
	NVIDIA []*NVIDIADevice
	// Now tells the time. Nil means [time.Now].
	Now func() time.Time
}

// Node returns the machine of that name, running an image.
func (v *Vendors) Node(name, image string, shape Shape) *Node {
	n := &Node{Chip: v.AMD.Chip(name), Guest: Guest{Image: image}}
	if shape.TDX {
		n.Chip = v.Intel.Chip(name)
	}
	for i := range shape.GPUs {
		n.NVIDIA = append(n.NVIDIA, v.NVIDIA.GPU(fmt.Sprint(name, "/gpu", i)))
	}
	for i := range shape.Switches {
		n.NVIDIA = append(n.NVIDIA, v.NVIDIA.Switch(fmt.Sprint(name, "/switch", i)))
	}
	return n
}

func (n *Node) now() time.Time {
	if n.Now == nil {
		return time.Now()
	}
	return n.Now()
}

// CPU returns the processor's report on the guest.
func (n *Node) CPU(_ context.Context, reportData [64]byte) (*proto.CpuEvidence, error) {
	return n.Chip.Attest(n.Guest, reportData, n.now())
}

// Devices returns a report on nonce from each GPU and switch.
func (n *Node) Devices(_ context.Context, nonce [32]byte) (reports []*proto.DeviceEvidence, _ error) {
	for _, d := range n.NVIDIA {
		report, err := d.Attest(nonce, n.now())
		if err != nil {
			return nil, err
		}
		reports = append(reports, report)
	}
	return reports, nil
}
