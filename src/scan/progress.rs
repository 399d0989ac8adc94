//! A progress bar on standard error, drawn only when that is a terminal.

use std::io::Write;
use std::time::Duration;

use indicatif::{MultiProgress, ProgressBar, ProgressDrawTarget, ProgressFinish, ProgressStyle};

use crate::backend::Result;
use crate::backend::minio::Server;
use crate::model::Inventory;
use crate::model::text::printable;

pub struct Progress(MultiProgress);

impl Progress {
    pub fn on_terminal() -> Self {
        Self(MultiProgress::new())
    }

    pub fn hidden() -> Self {
        Self(MultiProgress::with_draw_target(ProgressDrawTarget::hidden()))
    }

    /// Cleared when dropped.
    pub fn bar(&self, message: &'static str, length: usize) -> ProgressBar {
        self.add(ProgressBar::new(length as u64), "{msg:26} {bar:30} {pos}/{len}")
            .with_message(message)
    }

    /// Lists the server's accounts, with a bar if there are policies to read.
    pub async fn over_accounts(&self, server: &Server) -> Result<Inventory> {
        let bar = std::cell::OnceCell::new();
        server
            .accounts(|done, total| {
                bar.get_or_init(|| self.bar("Reading account policies", total))
                    .set_position(done as u64)
            })
            .await
    }

    /// A spinner on a terminal. Elsewhere the message is printed as a line, if it has changed.
    pub fn waiting(&self, message: &str, is_news: bool) -> ProgressBar {
        let message = printable(message).into_owned();
        let spinner = self.add(ProgressBar::no_length(), "{spinner} {wide_msg}");
        if !self.0.is_hidden() {
            spinner.enable_steady_tick(Duration::from_millis(120));
        } else if is_news {
            // If standard error is closed, there is nowhere to report that.
            let _ = writeln!(std::io::stderr(), "{message}");
        }
        spinner.with_message(message)
    }

    fn add(&self, bar: ProgressBar, template: &str) -> ProgressBar {
        let style = ProgressStyle::with_template(template).expect("a constant template");
        self.0.add(bar.with_style(style).with_finish(ProgressFinish::AndClear))
    }
}
