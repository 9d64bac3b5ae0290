"""Label Studio and doccano, which store annotations as labeled spans and relations."""
