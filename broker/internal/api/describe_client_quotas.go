package api

import (
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/millrace/millrace/broker/internal/refusal"
)

// describeClientQuotas says that there are none. kafka-configs.sh asks before it describes users.
func (s *session) describeClientQuotas(*kmsg.DescribeClientQuotasRequest) kmsg.Response {
	resp := kmsg.NewPtrDescribeClientQuotasResponse()
	resp.ErrorCode, resp.ErrorMessage = refusal.Describe(s.need(kmsg.ACLOperationDescribeConfigs, theCluster))
	resp.Entries = []kmsg.DescribeClientQuotasResponseEntry{} // Java's client fails on null
	return resp
}
