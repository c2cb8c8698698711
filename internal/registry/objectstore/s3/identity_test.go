package s3

import (
	"testing"

	"github.com/stretchr/testify/require"
)

func TestOnlyAWSsOwnOrdinaryBucketsAreTakenForAWS(t *testing.T) {
	require.True(t, listsCompletely("AmazonS3", "images.s3.eu-west-1.amazonaws.com", "images"))
	require.False(t, listsCompletely("AmazonS3", "s3.example.com", "images"))
	require.False(t, listsCompletely("SeaweedFS", "balancer.elb.amazonaws.com", "images"))
	require.False(t, listsCompletely("AmazonS3", "s3express-usw2-az1.us-west-2.amazonaws.com", "images--usw2-az1--x-s3"))
}
