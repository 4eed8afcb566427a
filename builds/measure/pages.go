package measure

import (
	"crypto/sha512"
	"encoding/binary"
	"errors"
	"fmt"
	"slices"

	"github.com/muster-log/muster/proto"
)

// The types of page that AMD's firmware tells apart.
const (
	pageNormal = iota + 1
	pageVMSA
	pageZero
	pageUnmeasured
	pageSecrets
	pageCPUID
)

// A digest is an SEV-SNP launch digest as it grows, page by page, from zero.
type digest [sha512.Size384]byte

// addPage measures one page. Only normal and VMSA pages have content.
func (d *digest) addPage(kind byte, address uint64, content []byte) {
	var record [0x70]byte
	copy(record[:], d[:])
	if content != nil {
		sum := sha512.Sum384(content)
		copy(record[48:], sum[:])
	}
	record[96], record[98] = byte(len(record)), kind
	binary.LittleEndian.PutUint64(record[104:], address)
	*d = sha512.Sum384(record[:])
}

func (d *digest) addSection(kind byte, s section) {
	for offset := uint64(0); offset < uint64(s.size); offset += pageSize {
		d.addPage(kind, uint64(s.address)+offset, nil)
	}
}

// launch follows the hypervisor from the end of the firmware's own pages to the
// last vCPU. hashes is nil if there is no kernel.
func (fw *firmware) launch(in *proto.SnpInputs, hashes []byte) (digest, error) {
	d := fw.digest
	if hashes != nil && !slices.ContainsFunc(fw.sections, func(s section) bool { return s.kind == sectionHashes }) {
		return d, errors.New("the firmware cannot measure a kernel: use one built from OvmfPkg/AmdSev")
	}
	if in.Vcpus > 1 && fw.resetVector == 0 {
		return d, errors.New("the firmware cannot start a second vCPU: it has no SEV-ES reset vector")
	}
	var postponed []section
	for _, s := range fw.sections {
		switch {
		case s.kind == sectionMemory && in.Vmm == gce:
			d.addSection(pageUnmeasured, s)
		case s.kind == sectionMemory, s.kind == sectionSVSM, s.kind == sectionHashes && hashes == nil:
			d.addSection(pageZero, s)
		case s.kind == sectionSecrets:
			d.addPage(pageSecrets, uint64(s.address), nil)
		case s.kind == sectionCPUID && in.Vmm == ec2:
			postponed = append(postponed, s)
		case s.kind == sectionCPUID:
			d.addPage(pageCPUID, uint64(s.address), nil)
		case s.kind == sectionHashes:
			page, offset := make([]byte, pageSize), fw.hashesTable%pageSize
			if s.size != pageSize || fw.hashesTable-offset != s.address || copy(page[offset:], hashes) != len(hashes) {
				return d, fmt.Errorf("the firmware's hashes table at %#x does not lie in a section of one page", fw.hashesTable)
			}
			d.addPage(pageNormal, uint64(s.address), page)
		default:
			return d, fmt.Errorf("the firmware has a section of the unknown kind %#x", s.kind)
		}
	}
	for _, s := range postponed {
		d.addPage(pageCPUID, uint64(s.address), nil)
	}
	const vmsaAddress = 0xFFFFFFFFF000
	d.addPage(pageVMSA, vmsaAddress, vmsa(in, bootVector))
	other := vmsa(in, fw.resetVector)
	for range in.Vcpus - 1 {
		d.addPage(pageVMSA, vmsaAddress, other)
	}
	return d, nil
}

// bootVector is where the first vCPU starts.
const bootVector = 0xFFFFFFF0

// vmsa returns the registers with which the hypervisor starts a vCPU.
func vmsa(in *proto.SnpInputs, start uint32) []byte {
	var (
		cs, ss, tr    uint16 = 0x9B, 0x93, 0x8B
		pat           uint64 = 0x0007040600070406
		rdx, fpu, sse uint64 = 0x600, 0, 0
	)
	switch in.Vmm {
	case qemu:
		rdx, fpu, sse = uint64(in.VcpuSignature), 0x37F, 0x1F80
	case gce:
		pat = 0x70106
	case ec2:
		ss, tr = 0x92, 0x83
		if start == bootVector {
			cs = 0x9A
		}
	}
	page, le := make([]byte, pageSize), binary.LittleEndian
	// The segments ES, CS, SS, DS, FS, GS, GDTR, LDTR, IDTR and TR.
	for i, attributes := range []uint16{0x93, cs, ss, 0x93, 0x93, 0x93, 0, 0x82, 0, tr} {
		le.PutUint16(page[16*i+2:], attributes)
		le.PutUint32(page[16*i+4:], 0xFFFF)
	}
	le.PutUint16(page[0x010:], 0xF000)                // CS selector
	le.PutUint64(page[0x018:], uint64(start&^0xFFFF)) // CS base
	le.PutUint64(page[0x0D0:], 0x1000)                // EFER
	le.PutUint64(page[0x148:], 0x40)                  // CR4
	le.PutUint64(page[0x158:], 0x10)                  // CR0
	le.PutUint64(page[0x160:], 0x400)                 // DR7
	le.PutUint64(page[0x168:], 0xFFFF0FF0)            // DR6
	le.PutUint64(page[0x170:], 2)                     // RFLAGS
	le.PutUint64(page[0x178:], uint64(start&0xFFFF))  // RIP
	le.PutUint64(page[0x268:], pat)
	le.PutUint64(page[0x310:], rdx)
	le.PutUint64(page[0x3B0:], in.GuestFeatures)
	le.PutUint64(page[0x3E8:], 1)   // XCR0
	le.PutUint64(page[0x408:], sse) // MXCSR
	le.PutUint64(page[0x410:], fpu) // x87 control word
	return page
}
