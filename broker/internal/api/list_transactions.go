package api

import (
	"regexp"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/millrace/millrace/broker/internal/refusal"
	"github.com/millrace/millrace/broker/internal/transactor"
)

// maxPatternBytes is the limit on a pattern for transactional ids.
const maxPatternBytes = 4096

// listTransactions names the ids that this broker coordinates, and that pass every filter: by state and
// producer, from version 1 by the time since the transaction began, and from version 2 by a pattern.
func (s *session) listTransactions(req *kmsg.ListTransactionsRequest) kmsg.Response {
	resp := kmsg.NewPtrListTransactionsResponse()
	pattern, err := wholeIDPattern(req.TransactionalIDPattern)
	if err != nil {
		resp.ErrorCode = kerr.InvalidRegularExpression.Code
		return resp
	}
	states := map[kmsg.TransactionState]bool{}
	for _, name := range req.StateFilters {
		if state, err := kmsg.ParseTransactionState(name); err == nil {
			states[state] = true
		} else {
			resp.UnknownStateFilters = append(resp.UnknownStateFilters, name)
		}
	}
	slices.Sort(req.ProducerIDFilters)
	nowMs := time.Now().UnixMilli()
	all, err := s.Transactions.List(func(l transactor.Listed) bool {
		_, named := slices.BinarySearch(req.ProducerIDFilters, l.Producer.ID)
		return (len(req.StateFilters) == 0 || states[l.State]) && (len(req.ProducerIDFilters) == 0 || named) &&
			(req.DurationFilterMillis < 0 || nowMs-l.StartedMs > req.DurationFilterMillis) && (pattern == nil || pattern.MatchString(l.ID))
	})
	resp.ErrorCode = refusal.Code(err)
	for _, l := range all {
		if s.allowed(toDescribe, theTransaction(l.ID)) {
			resp.TransactionStates = append(resp.TransactionStates,
				kmsg.ListTransactionsResponseTransactionState{TransactionalID: l.ID, ProducerID: l.Producer.ID, TransactionState: l.State.String()})
		}
	}
	return resp
}

// wholeIDPattern returns nil where there is no pattern.
func wholeIDPattern(text *string) (*regexp.Regexp, error) {
	switch {
	case text == nil || *text == "":
		return nil, nil
	case len(*text) > maxPatternBytes:
		return nil, kerr.InvalidRegularExpression
	}
	return regexp.Compile("^(?:" + *text + ")$")
}
