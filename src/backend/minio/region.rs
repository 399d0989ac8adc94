//! The region that requests are signed for. Unless it is set, it is learned as mc learns it: a server
//! that has one names it in its replies, refusals included.

use aws_sdk_s3::config::interceptors::{
    BeforeDeserializationInterceptorContextRef, BeforeSerializationInterceptorContextRef,
};
use aws_sdk_s3::config::{ConfigBag, Intercept, Region, RuntimeComponents};
use aws_sdk_s3::error::BoxError;
use tokio::sync::watch;

/// What a server without a region of its own expects.
const DEFAULT: Region = Region::from_static("us-east-1");

#[derive(Clone, Debug)]
pub(super) enum SigningRegion {
    Set(Region),
    Learned(watch::Sender<Region>),
}

impl SigningRegion {
    pub fn new(setting: Option<String>) -> Self {
        match setting {
            Some(name) => Self::Set(Region::new(name)),
            None => Self::Learned(watch::Sender::new(DEFAULT)),
        }
    }

    pub fn get(&self) -> Region {
        match self {
            Self::Set(region) => region.clone(),
            Self::Learned(region) => region.borrow().clone(),
        }
    }
}

impl Intercept for SigningRegion {
    fn name(&self) -> &'static str {
        "SigningRegion"
    }

    fn read_before_execution(
        &self,
        _: &BeforeSerializationInterceptorContextRef<'_>,
        config: &mut ConfigBag,
    ) -> Result<(), BoxError> {
        config.interceptor_state().store_put(self.get());
        Ok(())
    }

    fn read_after_transmit(
        &self,
        context: &BeforeDeserializationInterceptorContextRef<'_>,
        _: &RuntimeComponents,
        _: &mut ConfigBag,
    ) -> Result<(), BoxError> {
        let named = context.response().headers().get("x-amz-bucket-region");
        if let (Self::Learned(region), Some(name)) = (self, named.filter(|name| !name.is_empty())) {
            region.send_replace(Region::new(name.to_owned()));
        }
        Ok(())
    }
}
