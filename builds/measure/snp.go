package measure

import (
	"cmp"
	"crypto/sha256"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"github.com/muster-log/muster/proto"
)

// MaxVCPUs is the most vCPUs of one guest.
const MaxVCPUs = 4096

const qemu, ec2, gce = "qemu", "ec2", "gce"

// SNP describes how an SEV-SNP guest is launched.
type SNP struct {
	// Firmware is the path of the OVMF file.
	Firmware string
	// Kernel and Initrd are paths, and Cmdline is the kernel's exact command
	// line. All are optional, but the other two count only with a kernel.
	Kernel, Initrd, Cmdline string
	// VCPUs lists the sizes of guest. Each has its own digest.
	VCPUs []uint32
	// VCPUType is the model that QEMU presents, such as "EPYC-Milan", or its
	// CPUID signature, such as "0xa00f11". The default is "EPYC-v4". It does not
	// affect the digest on EC2 or GCE.
	VCPUType string
	// VMM is "qemu" (the default), "ec2" or "gce".
	VMM string
	// GuestFeatures is the SEV_FEATURES word. Zero means the usual 0x1; a host
	// that enables debug-swap uses 0x21.
	GuestFeatures uint64
}

// Measure returns a launch for each distinct number of vCPUs, and the files as
// artefacts under their base names. It reads each file once.
func (s SNP) Measure() ([]*proto.Launch, []*proto.Artifact, error) {
	inputs, err := s.Inputs()
	if err != nil {
		return nil, nil, err
	}
	paths := map[string]string{}
	for _, path := range []string{s.Firmware, s.Kernel, s.Initrd} {
		name := baseName(path)
		if other, ok := paths[name]; ok && other != path {
			return nil, nil, fmt.Errorf("%s and %s would both be the artefact %q: rename one", other, path, name)
		}
		paths[name] = path
	}
	files := newFiles(func(name string) (fs.File, error) { return os.Open(paths[name]) })
	launches := make([]*proto.Launch, len(inputs))
	for i, in := range inputs {
		if launches[i], err = files.launch(in); err != nil {
			return nil, nil, err
		}
	}
	return launches, files.artifacts, nil
}

// Inputs returns what [SNP.Measure] would record beside each digest. It reads no file.
func (s SNP) Inputs() (inputs []*proto.SnpInputs, _ error) {
	if len(s.VCPUs) == 0 {
		return nil, errors.New("no number of vCPUs is given")
	}
	signature, err := vcpuSignature(cmp.Or(s.VCPUType, "EPYC-v4"))
	if err != nil {
		return nil, err
	}
	vmm := strings.ToLower(cmp.Or(s.VMM, qemu))
	if vmm != qemu {
		signature = 0 // so that equal launches record equal inputs
	}
	for i, n := range s.VCPUs {
		in := &proto.SnpInputs{
			Firmware: baseName(s.Firmware), Kernel: baseName(s.Kernel), Initrd: baseName(s.Initrd), Cmdline: s.Cmdline,
			Vcpus: n, VcpuSignature: signature, Vmm: vmm, GuestFeatures: cmp.Or(s.GuestFeatures, 1),
		}
		if err := checkInputs(in); err != nil {
			return nil, err
		}
		if !slices.Contains(s.VCPUs[:i], n) {
			inputs = append(inputs, in)
		}
	}
	return inputs, nil
}

func baseName(path string) string {
	if path == "" {
		return ""
	}
	return filepath.Base(path)
}

// vcpuSignature knows QEMU's models. The versions of one share a signature.
func vcpuSignature(name string) (uint32, error) {
	model := strings.ToLower(strings.TrimSpace(name))
	if digits, ok := strings.CutPrefix(model, "0x"); ok {
		if n, err := strconv.ParseUint(digits, 16, 32); err == nil {
			return uint32(n), nil
		}
	}
	if base, version, ok := strings.Cut(model, "-v"); ok && len(version) == 1 && "1" <= version && version <= "9" {
		model = base
	}
	switch strings.TrimPrefix(model, "epyc-") {
	case "epyc", "ibpb":
		return 0x800F12, nil
	case "rome":
		return 0x830F10, nil
	case "milan":
		return 0xA00F11, nil
	case "genoa":
		return 0xA10F10, nil
	case "turin":
		return 0xB00F00, nil
	}
	return 0, fmt.Errorf("vCPU type %q: want EPYC-v4, EPYC-Rome, EPYC-Milan, EPYC-Genoa, EPYC-Turin or a signature such as 0xa00f11", name)
}

func checkInputs(in *proto.SnpInputs) error {
	switch {
	case in.Firmware == "":
		return errors.New("no firmware is given")
	case in.Kernel == "" && (in.Initrd != "" || in.Cmdline != ""):
		return errors.New("an initrd or a command line is measured only with a kernel")
	case in.Vcpus < 1 || in.Vcpus > MaxVCPUs:
		return fmt.Errorf("%d vCPUs, want 1 to %d", in.Vcpus, MaxVCPUs)
	case in.Vmm != qemu && in.Vmm != ec2 && in.Vmm != gce:
		return fmt.Errorf("hypervisor %q: want qemu, ec2 or gce", in.Vmm)
	case in.GuestFeatures&1 == 0:
		return fmt.Errorf("guest features %#x: bit 0 is set in every SEV-SNP guest", in.GuestFeatures)
	}
	return nil
}

func (f *files) launch(in *proto.SnpInputs) (*proto.Launch, error) {
	if err := checkInputs(in); err != nil {
		return nil, err
	}
	fw, err := f.firmware(in.Firmware)
	if err != nil {
		return nil, err
	}
	var hashes []byte
	if in.Kernel != "" {
		kernel, err := f.sum(in.Kernel)
		if err != nil {
			return nil, err
		}
		initrd, err := f.sum(in.Initrd)
		if err != nil {
			return nil, err
		}
		hashes = hashesTable(kernel, initrd, in.Cmdline)
	}
	d, err := fw.launch(in, hashes)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", in.Firmware, err)
	}
	return &proto.Launch{Digest: fmt.Sprintf("snp:%x", d), Snp: in}, nil
}

// hashesTable returns the table against which the firmware checks what it boots.
func hashesTable(kernel, initrd [sha256.Size]byte, cmdline string) []byte {
	entry := func(id string, size byte, value []byte) []byte {
		g := guid(id)
		return slices.Concat(g[:], []byte{size, 0}, value)
	}
	line := sha256.Sum256([]byte(cmdline + "\x00"))
	return entry("9438d606-4f22-4cc9-b479-a793d411fd21", 168, slices.Concat(
		entry("97d02dd8-bd20-4c94-aa78-e7714d36ab2a", 50, line[:]),
		entry("44baf731-3a2f-4bd7-9af1-41e29169781d", 50, initrd[:]),
		entry("4de79437-abd2-427f-b835-d5b172d2045b", 50, kernel[:]),
	))
}
