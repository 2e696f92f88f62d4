package pipelines

import (
	"fmt"
	"slices"

	"github.com/millrace/millrace/pipelines/component"
)

// loanKey is the same for two sources of which one can take over the other's port, whatever their names.
func loanKey(p *part[component.Source]) string {
	return fmt.Sprintf("%s %q", p.typeName, p.block.Claims())
}

// borrow keeps a stopping source's port bound, if the next plan wants it again.
func (h *handover) borrow(s *source) {
	lender, lends := s.component.(component.Lender)
	key := loanKey(s.part)
	if lends && s.block.Claims() != nil && slices.ContainsFunc(h.next.plan.sources, func(p *part[component.Source]) bool { return loanKey(p) == key }) {
		if loan := lender.Lend(); loan != nil {
			h.loans[key] = loan
		}
	}
}

func (h *handover) returnLoans() {
	for _, loan := range h.loans {
		if err := loan.Close(); err != nil {
			h.noteLate(err)
		}
	}
	h.loans = nil
}
