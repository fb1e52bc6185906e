//! The work itself, over any stream. Times are in microseconds.

use std::time::Duration;

use anyhow::Result;
use tokio::io::{AsyncRead, AsyncReadExt, AsyncWrite, AsyncWriteExt};
use tokio::time::{Instant, interval};

pub(crate) const MESSAGE: usize = 64;
pub(crate) const PLAYERS: usize = 6;
const PACE: Duration = Duration::from_millis(16);
const CHUNK: usize = 64 * 1024;

/// A connection's first byte is its work's initial, as in `work.c`.
#[derive(Clone, Copy, PartialEq, Eq, clap::ValueEnum)]
pub(crate) enum Work {
    Lockstep = b'l' as isize,
    /// Lockstep, in which the server waits for six players before it answers any.
    Six = b's' as isize,
    Paced = b'p' as isize,
    Bulk = b'b' as isize,
    Poll = b'P' as isize,
    Udp = b'u' as isize,
}

pub(crate) trait Stream: AsyncRead + AsyncWrite + Unpin + Send + 'static {}
impl<T: AsyncRead + AsyncWrite + Unpin + Send + 'static> Stream for T {}

pub(crate) fn report(time: Duration) {
    println!("{:.3}", time.as_secs_f64() * 1e6);
}

/// Serves a connection that has just come, or keeps it in `party` until that is complete.
pub(crate) async fn serve<S: Stream>(mut stream: S, party: &mut Vec<S>) -> Result<()> {
    let work = stream.read_u8().await?;
    if work != Work::Six as u8 {
        tokio::spawn(echo(stream, work != Work::Bulk as u8));
        return Ok(());
    }
    party.push(stream);
    if party.len() == PLAYERS {
        tokio::spawn(take_turns(std::mem::take(party)));
    }
    Ok(())
}

async fn echo(mut stream: impl Stream, echoes: bool) -> Result<()> {
    let mut buffer = vec![0; CHUNK];
    while let len @ 1.. = stream.read(&mut buffer).await? {
        stream.write_all(&buffer[..if echoes { len } else { 0 }]).await?;
    }
    Ok(stream.shutdown().await?)
}

async fn take_turns(mut streams: Vec<impl Stream>) -> Result<()> {
    loop {
        read_each(&mut streams).await?;
        write_each(&mut streams, &[0; MESSAGE]).await?;
    }
}

async fn read_each(streams: &mut [impl Stream]) -> Result<()> {
    for stream in streams {
        stream.read_exact(&mut [0; MESSAGE]).await?;
    }
    Ok(())
}

async fn write_each(streams: &mut [impl Stream], bytes: &[u8]) -> Result<()> {
    for stream in streams {
        stream.write_all(bytes).await?;
    }
    Ok(())
}

pub(crate) async fn run(work: Work, mut streams: Vec<impl Stream>, time: Duration) -> Result<()> {
    write_each(&mut streams, &[work as u8]).await?;
    let end = Instant::now() + time;
    match work {
        Work::Lockstep | Work::Six => lockstep(streams, end).await,
        Work::Paced => paced(streams.remove(0), time).await,
        Work::Bulk => bulk(streams.remove(0), end).await,
        Work::Poll => poll(streams.remove(0), end).await,
        Work::Udp => anyhow::bail!("that needs a datagram socket"),
    }
}

async fn lockstep(mut streams: Vec<impl Stream>, end: Instant) -> Result<()> {
    while let Some(start) = Some(Instant::now()).filter(|now| *now < end) {
        write_each(&mut streams, &[0; MESSAGE]).await?;
        read_each(&mut streams).await?;
        report(start.elapsed());
    }
    Ok(())
}

async fn paced(stream: impl Stream, time: Duration) -> Result<()> {
    let (mut reader, mut writer) = tokio::io::split(stream);
    let (origin, count) = (Instant::now(), time.div_duration_f64(PACE) as usize);
    let sending = async {
        let mut ticks = interval(PACE);
        for _ in 0..count {
            ticks.tick().await;
            writer.write_all(&stamp(origin)).await?;
        }
        anyhow::Ok(())
    };
    let receiving = async {
        let mut message = [0; MESSAGE];
        for _ in 0..count {
            reader.read_exact(&mut message).await?;
            report(age(origin, &message));
        }
        Ok(())
    };
    tokio::try_join!(sending, receiving).map(drop)
}

/// A message that says when it was made.
pub(crate) fn stamp(origin: Instant) -> Vec<u8> {
    (origin.elapsed().as_nanos() as u64).to_be_bytes().repeat(MESSAGE / 8)
}

pub(crate) fn age(origin: Instant, mut message: &[u8]) -> Duration {
    origin.elapsed() - Duration::from_nanos(bytes::Buf::get_u64(&mut message))
}

/// Prints megabytes a second, counted until the other side has read the last of them.
async fn bulk(mut stream: impl Stream, end: Instant) -> Result<()> {
    let (start, chunk, mut bytes) = (Instant::now(), vec![0; CHUNK], 0);
    while Instant::now() < end {
        stream.write_all(&chunk).await?;
        bytes += CHUNK;
    }
    stream.shutdown().await?;
    anyhow::ensure!(stream.read(&mut [0]).await? == 0);
    println!("{:.2}", bytes as f64 / start.elapsed().as_secs_f64() / 1e6);
    Ok(())
}

/// A one-byte read of bytes that have already arrived.
async fn poll(mut stream: impl Stream, end: Instant) -> Result<()> {
    const BYTES: u32 = 1000;
    while Instant::now() < end {
        stream.write_all(&[0; 1 + BYTES as usize]).await?;
        stream.read_u8().await?;
        let start = Instant::now();
        for _ in 0..BYTES {
            stream.read_u8().await?;
        }
        report(start.elapsed() / BYTES);
    }
    Ok(())
}
