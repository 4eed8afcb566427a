package snp

import "github.com/muster-log/muster/client/evidence"

func Roots() []evidence.Pin { return roots() }

func (v *Verified) ReadProduct() error { return v.readProduct() }
