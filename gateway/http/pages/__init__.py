"""The pages that approvers open from a link, and what all pages share."""
